"""The fleet as it is now."""

from typing import Any

import msgspec
import sqlalchemy as sa

from dinwatch.core.health import Health
from dinwatch_deploy.hub import schema

Row = dict[str, Any]

_GAPS_LISTED = 1000
_SLACK_S = 60
_FROM_HEALTH = (
    "latitude",
    "longitude",
    "timezone",
    "version",
    "backlog",
    "calibration",
    "calibration_age_days",
    "microphone_grade",
)
_decode_health = msgspec.json.Decoder(Health).decode


def fleet(connection: sa.Connection, now_s: float, only: str | None = None) -> list[Row]:
    """A row for each node. Its `state` is live, invalid or stale; only a live one has values."""
    rows: dict[str, Row] = {}

    def row_of(node: str) -> Row:
        empty = {"node": node, "state": "stale", "missing": 0, "faults": [], "batch_s": 0}
        unknown = (
            "status",
            "heard_s",
            "certificate_expires_s",
            "start_s",
            "site",
            "model",
            "annoyance",
            "laeq_db",
            *_FROM_HEALTH,
        )
        return rows.get(node) or rows.setdefault(node, empty | dict.fromkeys(unknown))

    def all_of(table: sa.Table) -> Any:
        return sa.select(table).where(sa.true() if only is None else table.c.node == only)

    for node, status, text, health_s in connection.execute(all_of(schema.nodes)):
        row = row_of(node)
        row |= {"status": status, "heard_s": health_s}
        if text:
            health = _decode_health(text)
            row |= {name: getattr(health, name) for name in _FROM_HEALTH}
            row |= {"faults": health.faults, "batch_s": health.batch_interval_s}
            row["certificate_expires_s"] = (
                health.certificate_expires and health.certificate_expires.timestamp()
            )
    for stream in connection.execute(all_of(schema.streams).order_by(schema.streams.c.received_s)):
        row = row_of(stream.node)
        row["missing"] += max(0, stream.last_seq - stream.first_seq + 1 - stream.received)
        at_s = (
            stream.received_s if "clock_unsynced" in stream.flags else min(stream.start_s, stream.received_s)
        )
        state = "stale" if now_s - at_s > row["batch_s"] + _SLACK_S else "live" if stream.valid else "invalid"
        if (
            state != "stale" or row["state"] == "stale"
        ):  # an old outbox's backlog does not hide the present one
            row |= {"state": state, "start_s": at_s, "site": stream.site, "model": stream.model}
            row |= {
                name: getattr(stream, name) if state == "live" else None for name in ("annoyance", "laeq_db")
            }
    return [rows[node] for node in sorted(rows)]


def gaps(connection: sa.Connection, node: str, store_id: str | None = None) -> list[Row]:
    """The latest first, among the readings that are still kept."""
    streams = schema.streams.c
    broken = sa.select(streams.store_id).where(
        streams.node == node, streams.last_seq - streams.first_seq + 1 > streams.received
    )
    query = sa.text(
        "SELECT * FROM sequence_gaps WHERE node = :node AND store_id = :store_id ORDER BY first_seq DESC "
        "LIMIT :limit"
    )
    return [
        dict(row)
        for found in ([store_id] if store_id else connection.scalars(broken).all())
        for row in connection.execute(
            query, {"node": node, "store_id": found, "limit": _GAPS_LISTED}
        ).mappings()
    ]
