"""Each node's state, and what about it needs attention."""

from datetime import UTC, datetime, timedelta
from typing import Any

from dinwatch.core.orders import Update
from dinwatch_deploy.fleet.console import Seen
from dinwatch_deploy.fleet.fleet_file import Member
from dinwatch_deploy.fleet.pushing import waiting_update

_BACKLOG_LIMIT = 450  # an hour
_RENEW_BEFORE = timedelta(days=90)
_MISSED_REPORTS, _SLACK_S = 3, 60


def status_row(member: Member, seen: Seen, wanted_text: str | None) -> dict[str, Any]:
    health, now = seen.health, datetime.now(UTC)
    attention = [] if seen.online else ["never seen" if seen.online is None else "offline"]
    row: dict[str, Any] = {"node": member.id, "online": bool(seen.online)}
    if not health:
        return row | {"attention": attention or ["no health report"]}
    late = timedelta(seconds=_MISSED_REPORTS * member.config.health_interval_s + _SLACK_S)
    idle_s = (health.time - health.last_reading).total_seconds() if health.last_reading else health.uptime_s
    conditions = {
        "silent": seen.online and health.clock_trusted and now - health.time > late,
        "not measuring": idle_s > _SLACK_S,
        "backlog": health.backlog > _BACKLOG_LIMIT,
        "update waiting": waiting_update(seen),
        "differs from the fleet file": seen.config is not None
        and seen.config != wanted_text
        and not waiting_update(seen),
        "certificate expiring": health.certificate_expires
        and health.certificate_expires - now < _RENEW_BEFORE,
    }
    return row | {
        "last_reading": health.last_reading and f"{health.last_reading:%Y-%m-%dT%H:%M:%SZ}",
        "version": health.version,
        "model": health.model,
        "wanted_revision": seen.update.revision if isinstance(seen.update, Update) else health.revision,
        "running_revision": health.revision,
        "backlog": health.backlog,
        "microphone_grade": health.microphone_grade,
        "attention": [*attention, *health.faults, *(name for name, holds in conditions.items() if holds)],
        "problem": health.update_problem or health.disk_problem or health.last_refusal,
    }
