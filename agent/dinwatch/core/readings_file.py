"""A file with one JSON reading a line, as `dinwatch export` and MQTT clients print them."""

import io
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from dinwatch.core.errors import UserError
from dinwatch.core.indicators.sample import Sample, decode_sample

log = logging.getLogger(__name__)

_LONGEST_LINE = 100_000
_BAD_LINES_NAMED, _BAD_FIRST_LINES = 5, 1000
_BAD = "lines that are not readings"


def read_samples(path: Path, skipped: Counter[str]) -> Iterator[Sample]:
    count = 0
    with path.open("rb") as raw:
        # PowerShell redirects into UTF-16.
        encoding = "utf-16" if raw.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        file = io.TextIOWrapper(raw, encoding, errors="replace")
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
            try:
                if line.strip():
                    yield decode_sample(line)
                    count += 1
            except (msgspec.DecodeError, RecursionError) as error:
                skipped[_BAD] += 1
                if skipped[_BAD] <= _BAD_LINES_NAMED:
                    log.error("%s, line %d is not a reading: %s", path, number, error)
                if not count and skipped[_BAD] > _BAD_FIRST_LINES:
                    break
    if not count:
        raise UserError(
            f"{path} holds no readings; expected one JSON reading a line, as `dinwatch export` prints"
        )
