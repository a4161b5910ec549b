"""Storing a batch, all or nothing. Rows go in key order, so that two hubs seldom deadlock."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa

from dinwatch.core.health import Health
from dinwatch.core.indicators.days import QUARTER_S, quarter_of
from dinwatch_deploy.hub import schema
from dinwatch_deploy.hub.parsing import Batch, Row

_KEY = ("node", "store_id", "seq")


class Writer:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._marked: dict[str, int] = {}  # each node's open quarter, which is known to be pending
        self._calibrations: dict[str, str] = {}

    def store(self, batch: Batch) -> int:
        """Returns the number of readings that were new."""
        with self._engine.begin() as connection:
            rows = [batch.readings[key] for key in sorted(batch.readings)]
            new = self._insert_readings(connection, rows)
            changed = new + self._replace_corrected(connection, rows, new)
            self._advance_streams(connection, new)
            marked = self._mark_pending(connection, changed)
            self._upsert_nodes(
                connection, [{"node": n, "status": status} for n, status in sorted(batch.status.items())]
            )
            now_s = time.time()
            self._upsert_nodes(
                connection,
                [
                    {"node": n, "health": msgspec.json.encode(h).decode(), "health_s": now_s}
                    for n, h in sorted(batch.health.items())
                ],
            )
            described = self._note_calibrations(connection, batch.health)
            if batch.notices:
                connection.execute(
                    schema.insert(connection, schema.notices).on_conflict_do_nothing(), batch.notices
                )
            if batch.set_aside:
                connection.execute(schema.set_aside.insert(), batch.set_aside)
        self._marked |= marked
        self._calibrations |= described
        return len(new)

    def _insert_readings(self, connection: sa.Connection, rows: list[Row]) -> list[Row]:
        if not rows:
            return []
        table = schema.readings
        statement = (
            _from_rows(connection, table, rows)
            .on_conflict_do_nothing()
            .returning(*(table.c[name] for name in _KEY))
        )
        inserted = set(map(tuple, connection.execute(statement)))
        return [row for row in rows if (row["node"], row["store_id"], row["seq"]) in inserted]

    def _replace_corrected(self, connection: sa.Connection, rows: list[Row], new: list[Row]) -> list[Row]:
        """A reading whose time has been put right takes the place of the one that was in doubt."""
        fresh, table = set(map(id, new)), schema.readings
        corrected = [row for row in rows if "clock_corrected" in row["flags"] and id(row) not in fresh]
        for row in corrected:
            connection.execute(
                table.update()
                .filter_by(**{name: row[name] for name in _KEY})
                .where(table.c.flags.contains("clock_unsynced"))
                .values(row)
            )
        return corrected

    def _advance_streams(self, connection: sa.Connection, new: list[Row]) -> None:
        """The latest reading is the one with the highest seq, so a backlog never shows as the present."""
        streams: dict[tuple[str, str], Row] = {}
        for row in new:
            stream = streams.setdefault(
                (row["node"], row["store_id"]), {"first_seq": row["seq"], "received": 0}
            )
            stream |= {name: row[name] for name in ("node", "store_id", "received_s", *schema.LATEST)}
            stream |= {"last_seq": row["seq"], "received": stream["received"] + 1}
        if not streams:
            return
        statement = _from_rows(connection, schema.streams, list(streams.values()))
        old, given = schema.streams.c, statement.excluded
        later = {
            name: sa.case((given.last_seq > old.last_seq, given[name]), else_=old[name])
            for name in ("last_seq", "received_s", *schema.LATEST)
        }
        first_seq = sa.case((given.first_seq < old.first_seq, given.first_seq), else_=old.first_seq)
        changes = later | {"first_seq": first_seq, "received": old.received + given.received}
        connection.execute(statement.on_conflict_do_update(index_elements=["node", "store_id"], set_=changes))

    def _mark_pending(self, connection: sa.Connection, rows: Iterable[Row]) -> dict[str, int]:
        """No hub rolls up a quarter before it has ended, so an open one needs marking only once."""
        now_s = time.time()
        due = {
            (row["node"], quarter_of(row["start_s"])) for row in rows if "clock_unsynced" not in row["flags"]
        }
        due = {
            (node, start_s)
            for node, start_s in due
            if self._marked.get(node) != start_s or start_s + QUARTER_S < now_s
        }
        if due:
            connection.execute(
                _from_rows(connection, schema.pending, [{"node": node, "start_s": s} for node, s in due])
            )
        return dict(due)

    def _upsert_nodes(self, connection: sa.Connection, rows: list[Row]) -> None:
        if rows:
            statement = _from_rows(connection, schema.nodes, rows)
            changes = {name: statement.excluded[name] for name in rows[0] if name != "node"}
            if (
                "health" in changes
            ):  # the broker repeats a retained report at each connection, which makes it no newer
                is_same = statement.excluded.health == schema.nodes.c.health
                changes["health_s"] = sa.case(
                    (is_same, schema.nodes.c.health_s), else_=statement.excluded.health_s
                )
            connection.execute(statement.on_conflict_do_update(index_elements=["node"], set_=changes))

    def _note_calibrations(self, connection: sa.Connection, reports: dict[str, Health]) -> dict[str, str]:
        described = {}
        for node, health in reports.items():
            levels = " and ".join(f"{db:g}" for db in dict.fromkeys(health.full_scale_db[:2]))
            date = f" on {health.calibration_time:%Y-%m-%d}" if health.calibration_time else ""
            # Before its first reading a node does not know how many channels it has.
            if health.readings and self._calibrations.get(node) != (
                description := f"{levels} dB, {health.calibration}{date}"
            ):
                described[node] = description
        table = schema.calibrations
        stored = (
            sa.select(table.c.node, table.c.description)
            .where(table.c.node.in_(described))
            .order_by(table.c.start_s)
        )
        latest = dict(connection.execute(stored).all()) if described else {}
        if rows := [
            {"node": n, "start_s": reports[n].time.timestamp(), "description": d}
            for n, d in sorted(described.items())
            if latest.get(n) != d
        ]:
            connection.execute(_from_rows(connection, table, rows).on_conflict_do_nothing())
        return described


def _from_rows(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> Any:
    """An INSERT of all the rows from one JSON parameter, which spares the driver one for each value."""
    names = list(rows[0])
    text = sa.literal(msgspec.json.encode([[row[name] for name in names] for row in rows]).decode())
    if connection.dialect.name == "postgresql":
        source = sa.func.jsonb_array_elements(sa.cast(text, sa.dialects.postgresql.JSONB)).table_valued(
            "value"
        )
        columns = [
            sa.cast(source.c.value.op("->>")(sa.literal_column(str(i))), table.c[name].type)
            for i, name in enumerate(names)
        ]
    else:
        source = sa.func.json_each(text).table_valued("value")
        columns = [sa.func.json_extract(source.c.value, f"$[{index}]") for index in range(len(names))]  # type: ignore[misc]
    # SQLite needs a WHERE to tell ON CONFLICT from a join's ON.
    return schema.insert(connection, table).from_select(names, sa.select(*columns).where(sa.true()))
