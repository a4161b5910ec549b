"""A microphone that comes back by itself, whatever happens to it."""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from dinwatch.capture.process import Block, CaptureProcess
from dinwatch.capture.source import Captured
from dinwatch.capture.timeline import Timeline
from dinwatch.core.config import Audio
from dinwatch.core.health import MicrophoneState
from dinwatch.core.windows import Window, Windower

log = logging.getLogger(__name__)

_OPENING_S = 20  # PortAudio probes every device first, which is slow on a small board
_HUNG_S = 5
_RETRY_S = (1, 10)


class Stream:
    """The windows of one opening of the device, each released once it is known whether it has a gap."""

    def __init__(self, rate_hz: int, channels: int, inputs: list[int]) -> None:
        self._channels, self._inputs = channels, inputs
        self._windower, self._timeline = Windower(rate_hz, inputs, bounded=True), Timeline(rate_hz)
        self._waiting: deque[Window] = deque()

    def add(self, block: Block) -> list[Captured]:
        frames = np.frombuffer(block.data, np.float32).reshape(-1, self._channels)
        self._timeline.add(len(frames), block.monotonic_s, block.overflow)
        self._waiting.extend(self._windower.push(frames))
        ready = []
        while (
            self._waiting
            and self._waiting[0].offset_s + self._waiting[0].duration_s <= self._timeline.settled_s
        ):
            ready.append(self._placed(self._waiting.popleft()))
        return ready

    def end(self) -> list[Captured]:
        """What is left when the device fails. Its last moments are not to be trusted."""
        self._timeline.settle()
        rest = [*self._waiting, *self._windower.finish()]
        for window in rest:
            window.flags.add("gap")
        return [self._placed(window) for window in rest]

    def _placed(self, window: Window) -> Captured:
        start_s, has_gap = self._timeline.place(window.offset_s, window.offset_s + window.duration_s)
        if has_gap:
            window.flags.add("gap")
        return Captured(window, start_s, self._inputs)


class Microphone:
    finished = False

    def __init__(self, audio: Audio, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._request, self._monotonic = {"device": audio.device, "inputs": audio.channels}, monotonic
        self.state: MicrophoneState = "starting"
        self.detail: str | None = None
        self.restarts = 0
        self._process: CaptureProcess | None = None
        self._dying: CaptureProcess | None = None
        self._stream: Stream | None = None
        self._name = ""
        self._due_s = monotonic()  # for the next sound, or with no process for the next try
        self._retry_s = _RETRY_S[0]

    def read(self, timeout_s: float) -> list[Captured]:
        if self._process is None and not self._start():
            time.sleep(timeout_s)
        deadline_s = time.monotonic() + timeout_s
        while self._process and (left_s := deadline_s - time.monotonic()) > 0:
            record = self._process.read(left_s)
            if isinstance(record, Block):
                if ready := self._on_block(record):
                    return ready
            elif record is None:
                return (
                    self._fail("hung", "the device gives no sound") if self._monotonic() > self._due_s else []
                )
            elif "error" in record:
                return self._fail("missing", record["error"])
            else:
                self._on_open(record)
        return []

    def close(self) -> None:
        if self._process and not self._process.kill():
            self._dying = self._process
        self._process = self._stream = None

    def _start(self) -> bool:
        if self._monotonic() < self._due_s or (self._dying and not self._dying.kill()):
            return False
        try:
            self._process, self._dying = CaptureProcess(self._request), None
        except OSError as error:
            self._fail("missing", f"cannot start the capture process: {error}")
            return False
        self._due_s = self._monotonic() + _OPENING_S
        return True

    def _on_open(self, opened: dict[str, Any]) -> None:
        self._stream = Stream(opened["rate_hz"], opened["channels"], opened["inputs"])
        self._name = f"{opened['name']}, inputs {opened['inputs']} at {opened['rate_hz']} Hz"

    def _on_block(self, block: Block) -> list[Captured]:
        assert self._stream
        if self.state != "running":
            log.info("capturing from %s", self._name)
            self.state, self.detail = "running", self._name
        self._due_s = self._monotonic() + _HUNG_S
        if ready := self._stream.add(block):
            self._retry_s = _RETRY_S[0]
        return ready

    def _fail(self, state: MicrophoneState, problem: str) -> list[Captured]:
        if (state, problem) != (self.state, self.detail):
            log.warning("no sound: %s; trying again (`dinwatch devices` lists the inputs)", problem)
        self.restarts += self.state == "running"
        self.state, self.detail = state, problem
        rest = self._stream.end() if self._stream else []
        self.close()
        self._due_s = self._monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _RETRY_S[1])
        return rest
