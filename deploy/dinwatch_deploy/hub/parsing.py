"""From MQTT messages to a batch of rows. What is malformed or too large is set aside."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import msgspec

from dinwatch.core.config import Name
from dinwatch.core.health import Health
from dinwatch.core.indicators.alerts import Alert
from dinwatch.core.indicators.sample import Sample, decode_sample
from dinwatch.core.indicators.summaries import Summary
from dinwatch_deploy.hub.schema import LISTS, NUMBERS

Row = dict[str, Any]

SHARED_TOPICS = ("reading", "reading/batch", "summary", "alert")
RETAINED_TOPICS = ("health", "status")
LARGEST_MESSAGE_BYTES = 65_536

_LARGEST_BATCH_BYTES = 1_000_000  # unpacked
_KEPT_BYTES = 4096


@dataclass
class Batch:
    prefix: str
    readings: dict[tuple[str, str, int], Row] = field(default_factory=dict)
    notices: list[Row] = field(default_factory=list)
    health: dict[str, Health] = field(default_factory=dict)
    status: dict[str, str] = field(default_factory=dict)
    set_aside: list[Row] = field(default_factory=list)
    reading_count: int = 0

    def add(self, topic: str, payload: bytes, now_s: float) -> None:
        """The topic decides whose message it is, since that is what the broker's access rules check."""
        node, _, kind = topic.removeprefix(f"{self.prefix}/").partition("/")
        try:
            if len(payload) > LARGEST_MESSAGE_BYTES:
                raise ValueError(f"it has {len(payload)} bytes, over the limit of {LARGEST_MESSAGE_BYTES}")
            msgspec.convert(node, Name)
            if kind == "reading/batch":
                for line in _unpacked(payload).splitlines():
                    self.add(topic.removesuffix("/batch"), line, now_s)
            elif payload or kind not in RETAINED_TOPICS:  # an empty one only clears a retained message
                self._add(node, kind, payload, now_s)
        except (ValueError, msgspec.DecodeError, zlib.error, OverflowError, RecursionError) as error:
            self.reject(topic, payload, now_s, error)

    def reject(self, topic: str, payload: bytes, now_s: float, error: BaseException) -> None:
        reason = ascii(str(error)[:300])[1:-1]
        self.set_aside.append(
            {"received_s": now_s, "topic": topic[:300], "reason": reason, "payload": payload[:_KEPT_BYTES]}
        )

    def _add(self, node: str, kind: str, payload: bytes, now_s: float) -> None:
        if kind == "reading":
            sample = decode_sample(payload)
            if not (sample.store_id and sample.seq):
                raise ValueError("a reading needs its store_id and seq")
            self.reading_count += 1
            if (
                key := (node, sample.store_id, sample.seq)
            ) not in self.readings or "clock_corrected" in sample.flags:
                self.readings[key] = _reading_row(node, sample, now_s)
        elif kind == "health":
            self.health[node] = msgspec.json.decode(payload, type=Health)
        elif kind == "status":
            self.status[node] = "online" if payload == b"online" else "offline"
        else:
            notice = (
                msgspec.json.decode(payload, type=Summary)
                if kind == "summary"
                else msgspec.json.decode(payload, type=Alert)
            )
            subject = notice.period if isinstance(notice, Summary) else notice.field
            if not (
                f"{notice.store_id}{subject}".isprintable()
                and len(notice.store_id + subject) < 300
                and 0 <= notice.seq <= 2**53
            ):
                raise ValueError("its identity is not usable")
            notice.node = node
            identity = {
                "node": node,
                "kind": kind,
                "subject": subject,
                "store_id": notice.store_id,
                "seq": notice.seq,
            }
            self.notices.append(
                identity
                | {"start_s": notice.start.timestamp(), "payload": msgspec.json.encode(notice).decode()}
            )


def _unpacked(payload: bytes) -> bytes:
    unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
    text = unpacker.decompress(payload, _LARGEST_BATCH_BYTES)
    if not unpacker.eof:
        raise ValueError(f"it is cut short, or unpacks to over {_LARGEST_BATCH_BYTES} bytes")
    return text


def _reading_row(node: str, sample: Sample, now_s: float) -> Row:
    return {
        "node": node,
        "store_id": sample.store_id,
        "seq": sample.seq,
        "start_s": sample.start.timestamp(),
        "received_s": now_s,
        "site": sample.site,
        "model": sample.model,
        "valid": sample.valid,
        "flags": " ".join(sample.flags),
        **{name: getattr(sample, name) for name in NUMBERS},
        **{
            name: None if (values := getattr(sample, name)) is None else msgspec.json.encode(values).decode()
            for name in LISTS
        },
    }
