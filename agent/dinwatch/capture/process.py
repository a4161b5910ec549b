"""The parent's end of the capture process."""

import contextlib
import fcntl
import json
import os
import select
import subprocess
import sys
import time
from typing import Any, NamedTuple

from dinwatch.capture import child
from dinwatch.core.errors import UserError

_PIPE_BYTES = 1 << 20
_LIST_TIMEOUT_S = 15


class Block(NamedTuple):
    data: bytearray  # interleaved float32
    overflow: bool
    monotonic_s: float


class CaptureProcess:
    """`request` names a device and its inputs; None asks for the list of devices."""

    def __init__(self, request: dict[str, Any] | None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", child.__file__, json.dumps(request)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA prints dozens of lines at each start
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._pipes = self._process.stdin, self._process.stdout
        self._output = self._process.stdout.fileno()
        with contextlib.suppress(OSError, AttributeError):  # a larger pipe only saves wake-ups
            fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._header: tuple[int, bool, int, float] | None = None
        self._buffer, self._filled = bytearray(child.HEADER.size), 0

    def read(self, timeout_s: float) -> Block | dict[str, Any] | None:
        """The next record, or None if it is not whole in time. A process that died gives an error message."""
        deadline_s = time.monotonic() + timeout_s
        while select.select([self._output], [], [], max(0, deadline_s - time.monotonic()))[0]:
            if not (count := os.readv(self._output, [memoryview(self._buffer)[self._filled :]])):
                return {"error": "the capture process ended"}
            self._filled += count
            if self._filled < len(self._buffer):
                continue
            whole, header, self._filled = self._buffer, self._header, 0
            self._header = None if header else child.HEADER.unpack(whole)
            self._buffer = bytearray(self._header[2] if self._header else child.HEADER.size)
            if header:
                kind, overflow, _, monotonic_s = header
                return (
                    Block(whole, overflow, monotonic_s) if kind == child.FRAMES else dict(json.loads(whole))
                )
        return None

    def kill(self) -> bool:
        """Whether it is gone. One stuck in a driver stays, and may be killed again later."""
        self._process.kill()
        for pipe in self._pipes:
            pipe.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return False
        return True


def list_inputs() -> list[dict[str, Any]]:
    process = CaptureProcess(None)
    try:
        answer = process.read(_LIST_TIMEOUT_S)
    finally:
        process.kill()
    if not isinstance(answer, dict):
        raise UserError("the sound system does not answer; replug the microphone or restart the machine")
    if "error" in answer:
        raise UserError(answer["error"])
    return list(answer["devices"])
