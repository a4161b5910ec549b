"""A reading as it comes back from a topic or a file: bounded, and lenient about what is missing or new."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

_Text = Annotated[str, Meta(max_length=200, pattern=r"\A[^\x00-\x1f]*\Z")]
_Level = Annotated[float, Meta(ge=-100, le=250)] | None
_Amount = Annotated[float, Meta(ge=0, le=1e6)] | None
_Levels = Annotated[list[_Level], Meta(max_length=3600)]


class Sample(msgspec.Struct, kw_only=True, gc=False):
    schema: Literal[1] = 1
    node: _Text = ""
    site: _Text | None = None
    store_id: _Text = ""
    seq: Annotated[int, Meta(ge=0, le=2**53)] = 0
    start: Annotated[datetime, Meta(tz=True)]
    duration_s: Annotated[float, Meta(gt=0, le=3600)]
    valid: Literal[0, 1] = 1
    flags: Annotated[list[Annotated[str, Meta(pattern=r"\A\w{1,40}\Z")]], Meta(max_length=40)] = []
    model: _Text | None = None
    annoyance: Annotated[float, Meta(ge=0, le=10)] | None = None
    relative_annoyance: Annotated[float, Meta(ge=-3, le=3)] | None = None
    psychoacoustic_annoyance: _Amount = None
    loudness_sone: _Amount = None
    sharpness_acum: _Amount = None
    roughness_asper: _Amount = None
    fluctuation_vacil: _Amount = None
    laeq_db: _Level
    lafmax_db: _Level = None
    lcpeak_db: _Level = None
    laf10_db: _Level = None
    laf90_db: _Level = None
    laeq_1s_db: _Levels | None = None
    third_octave_db: _Levels | None = None

    def __post_init__(self) -> None:
        if not 1969 <= self.start.year <= 2200:
            raise ValueError("start must lie between 1970 and 2200")

    @property
    def is_dated(self) -> bool:
        """Whether it is known which hour it belongs to."""
        return "clock_unsynced" not in self.flags


decode_sample = msgspec.json.Decoder(Sample).decode
