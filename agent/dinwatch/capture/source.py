"""What the daemon asks of a source of sound."""

from typing import NamedTuple, Protocol

from dinwatch.core.health import MicrophoneState
from dinwatch.core.windows import Window


class Captured(NamedTuple):
    window: Window
    start_monotonic_s: float
    inputs: list[int]  # the number of each channel's input, counted from 1


class Source(Protocol):
    state: MicrophoneState
    detail: str | None
    restarts: int
    finished: bool

    def read(self, timeout_s: float) -> list[Captured]:
        """The windows that are ready, after waiting no longer than this."""
        ...

    def close(self) -> None: ...
