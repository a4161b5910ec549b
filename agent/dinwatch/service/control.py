"""Requests to the running daemon from commands on the same machine.

The socket is in Linux's abstract namespace, so it works on a full or read-only disk. Each end talks only
to root, to its own user, and to the owner of the storage directory.
"""

import contextlib
import hashlib
import logging
import os
import socket
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from dinwatch.core.errors import UserError

log = logging.getLogger(__name__)

Reply = TypeVar("Reply")

_LARGEST_BYTES = 65_536
_SERVER_PATIENCE_S, _CLIENT_PATIENCE_S = 0.5, 30


class AskHealth(msgspec.Struct, tag=True):
    pass


class AskTones(msgspec.Struct, tag=True):
    """Also marks the sound of the next half minute as a calibration."""


class Resend(msgspec.Struct, tag=True):
    start_s: float
    end_s: float


Request = AskHealth | AskTones | Resend


def _address(directory: Path) -> str:
    return "\0dinwatch-" + hashlib.sha256(bytes(directory.resolve())).hexdigest()[:32]


def _is_trusted(connection: socket.socket, directory: Path) -> bool:
    _, uid, _ = struct.unpack("3I", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return uid in (0, os.geteuid()) or uid == directory.stat().st_uid


class ControlServer:
    """Polled from the daemon's own loop, so requests see its state without locks."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._listener: socket.socket | None = None
        try:
            self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._listener.setblocking(False)
            self._listener.bind(_address(directory))
            self._listener.listen()
        except OSError as error:
            log.warning("status, calibrate and resend cannot reach this daemon: %s", error)
            self.close()

    def poll(self, handle: Callable[[Request], Any]) -> None:
        """Serves one waiting request, if there is one."""
        if self._listener:
            with contextlib.suppress(OSError, msgspec.DecodeError), self._listener.accept()[0] as connection:
                connection.settimeout(_SERVER_PATIENCE_S)
                if _is_trusted(connection, self._directory):
                    request = msgspec.json.decode(connection.recv(_LARGEST_BYTES), type=Request)
                    connection.send(msgspec.json.encode(handle(request)))

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None


def ask(directory: Path, request: Request, reply_type: type[Reply]) -> Reply | None:
    """None if no daemon runs on that directory."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(_CLIENT_PATIENCE_S)
        try:
            connection.connect(_address(directory))
            if not _is_trusted(connection, directory):
                raise PermissionError
            connection.send(msgspec.json.encode(request))
            return msgspec.json.decode(connection.recv(_LARGEST_BYTES), type=reply_type)
        except (ConnectionRefusedError, FileNotFoundError):
            return None
        except TimeoutError:
            raise UserError("the daemon does not answer; restart it") from None
        except (OSError, msgspec.DecodeError):
            raise UserError("the daemon runs as another user; run this as that user, or with sudo") from None
