"""A file in the place of a microphone."""

import time
from collections.abc import Generator
from pathlib import Path

from dinwatch.capture.source import Captured
from dinwatch.core.audio_file import AudioFile
from dinwatch.core.health import MicrophoneState
from dinwatch.core.windows import chosen_inputs, file_windows


class Replay:
    """Its windows are dated as if the sound began now, whether or not they come in real time."""

    state: MicrophoneState = "file"
    restarts = 0

    def __init__(self, path: Path, inputs: list[int] | None, *, realtime: bool, loop: bool) -> None:
        with AudioFile(path) as file:
            self._inputs = chosen_inputs(file, inputs)
        self.detail: str | None = path.name
        self.finished = False
        self.began_monotonic_s = time.monotonic()
        self._realtime = realtime
        self._windows = self._captured(path, loop)
        self._next: Captured | None = None

    def read(self, timeout_s: float) -> list[Captured]:
        self._next = self._next or next(self._windows, None)
        if self._next is None:
            self.finished = True
            return []
        wait_s = self._next.start_monotonic_s + self._next.window.duration_s - time.monotonic()
        if self._realtime and wait_s > 0:
            time.sleep(min(wait_s, timeout_s))
            return []
        ready, self._next = [self._next], None
        return ready

    def close(self) -> None:
        self._windows.close()

    def _captured(self, path: Path, loop: bool) -> Generator[Captured, None, None]:
        start_s = self.began_monotonic_s
        while True:
            for window in file_windows(path, self._inputs):
                window.flags.add("replay")
                yield Captured(window, start_s, self._inputs)
                start_s += window.duration_s
            if not loop:
                return
