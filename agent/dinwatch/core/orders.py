"""Signed orders from a fleet's operator to one node; see docs/fleet.md.

An order is 64 bytes of Ed25519 signature, then the JSON that they sign.
"""

import base64
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec

from dinwatch.core.config import Config
from dinwatch.core.errors import UserError

LARGEST_ORDER_BYTES = 65_536
LARGEST_FILE_BYTES = 8_000_000
FILES_TOPIC = "@files"  # beside the nodes' ids, none of which can hold an @
FILES_FOLDER = "files"
# The keys whose files can travel with an update. No secret can.
ATTACHABLE = (("model", "file"), ("calibration", "response_file"), ("mqtt", "ca_file"), ("mqtt", "cert_file"))

_SIGNATURE_BYTES = 64
_CONTEXT = b"dinwatch order 1\n"  # signed along, so that the key's signatures mean nothing elsewhere


class _Order(msgspec.Struct, tag=str.lower, tag_field="kind", forbid_unknown_fields=True):
    node: str
    revision: Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class Update(_Order):
    config: str  # YAML


class Restart(_Order):
    pass


class Resend(_Order):
    start_s: float
    end_s: float


Order = Update | Restart | Resend


def topic_of(order: Order) -> str:
    """Updates and commands have a topic and a run of revisions each, so that neither displaces the other."""
    return "update" if isinstance(order, Update) else "command"


def signed(order: Order, sign: Callable[[bytes], bytes]) -> bytes:
    body = msgspec.json.encode(order)
    return sign(_CONTEXT + body) + body


def verified(payload: bytes, public_key: str, node: str) -> Order:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    if len(payload) > LARGEST_ORDER_BYTES:
        raise UserError(f"it has {len(payload)} bytes, over the limit of {LARGEST_ORDER_BYTES}")
    signature, body = payload[:_SIGNATURE_BYTES], payload[_SIGNATURE_BYTES:]
    try:
        Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key)).verify(signature, _CONTEXT + body)
        order: Order = msgspec.json.decode(body, type=Order)
    except InvalidSignature:
        raise UserError("it is not signed with the fleet's key") from None
    except msgspec.DecodeError as error:
        raise UserError(f"it cannot be understood ({error}); the node may need an upgrade") from None
    if order.node != node:
        raise UserError(f"it is for the node {order.node}")
    return order


def file_name(content: bytes) -> str:
    """An attached file is named by its content, so the signature on a configuration covers it."""
    return hashlib.sha256(content).hexdigest()


def is_attachment(path: Path) -> bool:
    return path.parent.name == FILES_FOLDER and bool(re.fullmatch("[0-9a-f]{64}", path.name))


def with_paths(config: Config, change: Callable[[Path], Path]) -> Config:
    """The configuration with each attachable file's path changed."""
    for section_name, key in ATTACHABLE:
        section = getattr(config, section_name)
        if value := getattr(section, key):
            changed = list(map(change, value)) if isinstance(value, list) else change(value)
            config = msgspec.structs.replace(
                config, **{section_name: msgspec.structs.replace(section, **{key: changed})}
            )
    return config
