"""A node's past: its readings, and their roll-ups by quarter hour."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from dinwatch.core.indicators.days import QUARTER_S, quarter_of
from dinwatch.core.indicators.sample import Sample
from dinwatch.core.indicators.tally import EventCounter, Tally
from dinwatch.core.reading import utc_time
from dinwatch.core.units import WINDOW_S
from dinwatch_deploy.hub import schema

_PAGE_ROWS = 5000


class Quarter(NamedTuple):
    start_s: int
    site: str
    tally: Tally


def samples(connection: sa.Connection, node: str, start_s: float, end_s: float) -> Iterator[Sample]:
    table = schema.readings
    query = sa.select(table).where(table.c.node == node, table.c.start_s >= start_s, table.c.start_s < end_s)
    for row in connection.execute(
        query.order_by(table.c.start_s), execution_options={"yield_per": _PAGE_ROWS}
    ).mappings():
        fields: dict[str, Any] = dict(row)
        del fields["received_s"]
        fields |= {name: fields[name] and msgspec.json.decode(fields[name]) for name in schema.LISTS}
        fields |= {"start": utc_time(fields.pop("start_s")), "flags": fields["flags"].split()}
        yield Sample(**fields)


def tallied(in_order: Iterable[Sample], threshold_db: float) -> dict[tuple[int, str], Tally]:
    """By quarter hour and site."""
    events, tallies = EventCounter(threshold_db), dict[tuple[int, str], Tally]()
    for sample in in_order:
        if sample.is_dated:
            key = quarter_of(sample.start.timestamp()), sample.site or ""
            (tallies.get(key) or tallies.setdefault(key, Tally())).add(sample, events.count(sample))
    return tallies


def fresh_quarters(
    connection: sa.Connection, node: str, starts_s: Iterable[int], threshold_db: float
) -> list[Quarter]:
    """These quarters, from the readings."""
    runs: list[list[int]] = []
    for start_s in sorted(set(starts_s)):
        if runs and runs[-1][1] == start_s:
            runs[-1][1] += QUARTER_S
        else:
            runs.append([start_s, start_s + QUARTER_S])
    return [
        Quarter(*key, tally)
        for first_s, end_s in runs
        # The window before shows whether an event was already going on.
        for key, tally in tallied(
            samples(connection, node, first_s - WINDOW_S - 1, end_s), threshold_db
        ).items()
        if key[0] >= first_s
    ]


def packed(tally: Tally) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(tally), 1)


_unpack = msgspec.msgpack.Decoder(Tally).decode


def quarters(
    connection: sa.Connection, node: str, start_s: float, end_s: float, threshold_db: float
) -> list[Quarter]:
    """Up to the latest reading: what has not been rolled up yet is computed here."""

    def within(table: sa.Table, *columns: str) -> Any:
        query = sa.select(*(table.c[name] for name in columns))
        return query.where(
            table.c.node == node, table.c.start_s >= int(start_s), table.c.start_s < int(end_s)
        )

    # What is pending first: if a roll-up comes between the two queries, its rows are then found
    # twice, not never.
    fresh = fresh_quarters(
        connection, node, connection.scalars(within(schema.pending, "start_s")).all(), threshold_db
    )
    rows = connection.execute(within(schema.quarters, "start_s", "site", "tally"))
    found = {(at_s, site): _unpack(zlib.decompress(tally)) for at_s, site, tally in rows}
    for at_s, site, tally in fresh:
        if tally.covered_s >= found.get((at_s, site), tally).covered_s:
            found[at_s, site] = tally
    return [Quarter(*key, found[key]) for key in sorted(found)]
