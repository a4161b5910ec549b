"""A hub's request for readings that the broker accepted and then lost."""

from typing import Annotated

import msgspec

MISSING_TOPIC = "missing"
RANGES_PER_REQUEST = 100

_Seq = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Missing(msgspec.Struct):
    store_id: str
    ranges: Annotated[
        list[tuple[_Seq, _Seq]], msgspec.Meta(max_length=RANGES_PER_REQUEST)
    ]  # first and last seq
