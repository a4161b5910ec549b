"""Telling systemd that the daemon is ready and making progress (sd_notify(3))."""

import contextlib
import os
import socket
import time


class Notifier:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._ping_interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 2e6 if ours else 0
        self._ping_due_s = 0.0

    def notify(self, state: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self) -> None:
        if self._ping_interval_s and time.monotonic() >= self._ping_due_s:
            self._ping_due_s = time.monotonic() + self._ping_interval_s / 2
            self.notify("WATCHDOG=1")
