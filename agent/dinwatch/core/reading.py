"""The reading, defined once. Its JSON Schema and the columns of `analyze` derive from this."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

Flag = Literal[
    "calibrator",
    "clipped",
    "clock_corrected",
    "clock_unsynced",
    "dead_channel",
    "gap",
    "model_fault",
    "model_skipped",
    "near_noise_floor",
    "out_of_range",
    "replay",
    "short_window",
    "silence",
]
INVALIDATING_FLAGS: frozenset[Flag] = frozenset({"calibrator", "gap", "silence"})
PREDICTED_FIELDS = (
    "annoyance",
    "psychoacoustic_annoyance",
    "loudness_sone",
    "sharpness_acum",
    "roughness_asper",
    "fluctuation_vacil",
)


def _predicted(description: str) -> Meta:
    return Meta(description=description, extra_json_schema={"x-origin": "predicted"})


def _measured(description: str) -> Meta:
    return Meta(description=description, extra_json_schema={"x-origin": "measured"})


Amount = Annotated[float, Meta(ge=0)] | None
Rating = Annotated[float, Meta(ge=0, le=10)] | None


class Measurement(msgspec.Struct, kw_only=True):
    """What follows from one window of sound alone."""

    duration_s: Annotated[float, Meta(gt=0, description="8, except where the sound ended early")]
    annoyance: Annotated[Rating, _predicted("The rating expected from listeners, 0 to 10")]
    psychoacoustic_annoyance: Annotated[Amount, _predicted("Zwicker's, mean of the channels")]
    loudness_sone: Annotated[Amount, _predicted("ISO 532-1, exceeded 5 % of the time, mean of the channels")]
    sharpness_acum: Annotated[Amount, _predicted("DIN 45692, likewise")]
    roughness_asper: Annotated[Amount, _predicted("Daniel and Weber's, likewise")]
    fluctuation_vacil: Annotated[Amount, _predicted("Osses, García and Kohlrausch's, likewise")]
    relative_annoyance: Annotated[
        Annotated[float, Meta(ge=-3, le=3)] | UnsetType | None,
        _predicted("Only from a model adapted to an anchored test: -3 (much less annoying) to 3 (much more)"),
    ] = UNSET
    sound_field: Annotated[
        Literal["diffuse"] | UnsetType,
        Meta(description="Absent where the predicted fields are for a free field"),
    ] = UNSET
    laeq_db: Annotated[float | None, _measured("A-weighted equivalent level, energy mean of the channels")]
    lafmax_db: Annotated[float | None, _measured("Largest A-weighted Fast level of either channel")]
    lcpeak_db: Annotated[float | None, _measured("Largest C-weighted peak of either channel")]
    laf10_db: Annotated[float | None, _measured("A-weighted Fast level exceeded 10 % of the time")]
    laf90_db: Annotated[float | None, _measured("A-weighted Fast level exceeded 90 % of the time")]
    laeq_1s_db: Annotated[list[float | None], _measured("The level of each whole second")]
    third_octave_db: Annotated[
        list[float | None] | UnsetType | None,
        _measured("If switched on: 31 unweighted bands, 20 Hz to 20 kHz"),
    ] = UNSET
    valid: Annotated[Literal[0, 1], Meta(description="1 if the levels count towards averages")]
    flags: Annotated[list[Flag], Meta(description="Reasons to doubt the reading")]
    model: Annotated[str, Meta(description="Version of the model")]


class Reading(Measurement, kw_only=True):
    """One window of sound at one node. `node`, `store_id` and `seq` together are its identity."""

    schema: Annotated[Literal[1], Meta(description="Version of this format")]
    node: str
    site: Annotated[str | None, Meta(description="Where the node is mounted, if configured")]
    store_id: Annotated[str, Meta(description="Random, made with the outbox")]
    seq: Annotated[int, Meta(ge=1, description="Rises by one with each reading of a store")]
    start: Annotated[datetime, Meta(tz=True, description="The time of the first sample, in UTC")]


def utc_time(unix_s: float) -> datetime:
    return datetime.fromtimestamp(round(unix_s, 3), UTC)


def json_schema(message_type: type) -> dict[str, Any]:
    (_,), definitions = msgspec.json.schema_components([message_type])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **definitions[message_type.__name__]}
