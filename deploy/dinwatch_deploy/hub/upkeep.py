"""What the hub does in the background: rolling up, forgetting, and asking nodes for what is missing."""

import logging
import threading
import time
from collections.abc import Callable

import msgspec
import sqlalchemy as sa

from dinwatch.core.gaps import MISSING_TOPIC, RANGES_PER_REQUEST, Missing
from dinwatch.core.indicators.days import QUARTER_S
from dinwatch_deploy.hub import history, overview, schema

log = logging.getLogger(__name__)

_TURN_S = 5
_SETTLE_S = 60  # after a quarter's end; more than the hubs' clocks differ by
_NODES_PER_TRANSACTION, _QUARTERS_PER_NODE = 20, 96
_ROLLUP_LOCK = 7002
_FORGET_EVERY_S = 3600
_SET_ASIDE_ROWS = 10_000
_ASK_AGAIN_S = (10, 86_400)


def roll_up(engine: sa.Engine, threshold_db: float, now_s: float) -> bool:
    """Some of the pending quarters that have ended. Says whether there were any."""
    pending, table = schema.pending, schema.quarters
    has_ended = pending.c.start_s < int(now_s - QUARTER_S - _SETTLE_S)
    with engine.begin() as connection:
        if not schema.try_lock(connection, _ROLLUP_LOCK):
            return False
        oldest = connection.execute(
            sa.select(pending.c.node, pending.c.start_s)
            .where(has_ended)
            .order_by(pending.c.start_s)
            .limit(_NODES_PER_TRANSACTION)
        ).all()
        for node, first_s in dict(reversed([tuple(row) for row in oldest])).items():
            taken = pending.delete().where(
                has_ended,
                pending.c.node == node,
                pending.c.start_s < first_s + _QUARTERS_PER_NODE * QUARTER_S,
            )
            starts_s = connection.scalars(taken.returning(pending.c.start_s)).all()
            rows = [
                {
                    "node": node,
                    "start_s": start_s,
                    "site": site,
                    "covered_s": tally.covered_s,
                    "model": tally.model,
                    "tally": history.packed(tally),
                }
                | tally.indicators(threshold_db)
                for start_s, site, tally in history.fresh_quarters(connection, node, starts_s, threshold_db)
            ]
            if rows:
                statement = schema.insert(connection, table)
                changes = {name: statement.excluded[name] for name in rows[0]}
                # A few late readings must not replace a quarter whose other readings have been forgotten.
                is_fuller = statement.excluded.covered_s >= table.c.covered_s
                connection.execute(
                    statement.on_conflict_do_update(
                        index_elements=["node", "start_s", "site"], set_=changes, where=is_fuller
                    ),
                    rows,
                )
    return bool(oldest)


def forget(engine: sa.Engine, before_s: float) -> None:
    """Old readings and notices that have been rolled up. The roll-ups stay."""
    readings, pending, set_aside = schema.readings.c, schema.pending.c, schema.set_aside.c
    with engine.connect() as connection:
        for node in connection.scalars(sa.select(schema.streams.c.node).distinct()).all():
            waiting_s = connection.scalar(sa.select(sa.func.min(pending.start_s)).where(pending.node == node))
            limit_s = min(before_s // QUARTER_S * QUARTER_S, before_s if waiting_s is None else waiting_s)
            connection.execute(
                schema.readings.delete().where(
                    readings.node == node, readings.start_s < limit_s, readings.received_s < before_s
                )
            )
            connection.execute(
                schema.notices.delete()
                .filter_by(node=node, kind="summary", subject="interval")
                .where(schema.notices.c.start_s < before_s)
            )
            connection.commit()
        oldest_kept = (
            sa.select(set_aside.received_s)
            .order_by(set_aside.received_s.desc())
            .offset(_SET_ASIDE_ROWS)
            .limit(1)
        )
        connection.execute(
            schema.set_aside.delete().where(set_aside.received_s <= oldest_kept.scalar_subquery())
        )
        connection.commit()


class Upkeep:
    def __init__(
        self, engine: sa.Engine, threshold_db: float, keep_days: float, publish: Callable[[str, bytes], None]
    ) -> None:
        self._engine, self._threshold_db, self._keep_s, self._publish = (
            engine,
            threshold_db,
            keep_days * 86_400,
            publish,
        )
        self._forget_due_s = 0.0
        self._asked: dict[
            tuple[str, str], tuple[int, float, float]
        ] = {}  # how many were missing, when next, the wait

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_TURN_S):
            try:
                self._ask_for_missing()
                deadline_s = time.monotonic() + 10 * _TURN_S
                while (
                    time.monotonic() < deadline_s
                    and roll_up(self._engine, self._threshold_db, time.time())
                    and not stopping.wait(0.01)
                ):
                    pass
                if time.monotonic() >= self._forget_due_s:
                    forget(self._engine, time.time() - self._keep_s)
                    self._forget_due_s = time.monotonic() + _FORGET_EVERY_S
            except sa.exc.DBAPIError as error:  # the subscriber reports it
                log.debug("upkeep failed: %s", error)

    def _ask_for_missing(self) -> None:
        """Once a gap has stood still for a while, since it may be a backlog that is draining."""
        streams, now_s, asked = schema.streams.c, time.monotonic(), {}
        count = streams.last_seq - streams.first_seq + 1 - streams.received
        with self._engine.connect() as connection:
            for node, store_id, missing in connection.execute(
                sa.select(streams.node, streams.store_id, count).where(count > 0)
            ).all():
                before, due_s, wait_s = self._asked.get((node, store_id), (0, 0, 0))
                if missing != before:
                    due_s, wait_s = now_s + _TURN_S / 2, _ASK_AGAIN_S[0]
                elif now_s >= due_s:
                    if ranges := [
                        (gap["first_seq"], gap["last_seq"])
                        for gap in overview.gaps(connection, node, store_id)[:RANGES_PER_REQUEST]
                    ]:
                        self._publish(
                            f"{node}/{MISSING_TOPIC}", msgspec.json.encode(Missing(store_id, ranges))
                        )
                    due_s, wait_s = now_s + wait_s, min(2 * wait_s, _ASK_AGAIN_S[1])
                asked[node, store_id] = missing, due_s, wait_s
        self._asked = asked
