"""The hub's database, on SQLite or PostgreSQL; see docs/hub.md. Times are Unix seconds."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dinwatch.core.errors import UserError
from dinwatch.core.indicators.tally import Tally
from dinwatch.core.reading import PREDICTED_FIELDS

FORMAT = 1
NUMBERS = (
    "duration_s",
    *PREDICTED_FIELDS,
    "relative_annoyance",
    "laeq_db",
    "lafmax_db",
    "lcpeak_db",
    "laf10_db",
    "laf90_db",
)
LISTS = ("laeq_1s_db", "third_octave_db")
LATEST = ("start_s", "site", "model", "valid", "flags", "annoyance", "laeq_db")

_SETUP_LOCK = 7001
_metadata = sa.MetaData()


def _table(name: str, key: dict[str, Any], *indexes: sa.Index, **columns: Any) -> sa.Table:
    keys = (sa.Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items())
    return sa.Table(
        name, _metadata, *keys, *(sa.Column(column, kind) for column, kind in columns.items()), *indexes
    )


hub = _table("hub", {"format": sa.Integer})
readings = _table(
    "readings",
    {"node": sa.Text, "store_id": sa.Text, "seq": sa.BigInteger},
    sa.Index("readings_by_time", "node", "start_s"),
    start_s=sa.Double,
    received_s=sa.Double,
    site=sa.Text,
    model=sa.Text,
    valid=sa.SmallInteger,
    flags=sa.Text,  # divided by spaces
    **dict.fromkeys(NUMBERS, sa.Double),
    **dict.fromkeys(LISTS, sa.Text),  # JSON
)
# One row for each outbox: how much of its sequence has come, and its latest reading
streams = _table(
    "streams",
    {"node": sa.Text, "store_id": sa.Text},
    **dict.fromkeys(("first_seq", "last_seq", "received"), sa.BigInteger),
    received_s=sa.Double,
    **{name: readings.c[name].type for name in LATEST},
)
nodes = _table("nodes", {"node": sa.Text}, status=sa.Text, health=sa.Text, health_s=sa.Double)
calibrations = _table("calibrations", {"node": sa.Text, "start_s": sa.Double}, description=sa.Text)
# Summaries and alerts, as the nodes sent them
notices = _table(
    "notices",
    {
        "node": sa.Text,
        "kind": sa.Text,
        "start_s": sa.Double,
        "subject": sa.Text,
        "store_id": sa.Text,
        "seq": sa.BigInteger,
    },
    payload=sa.Text,
)
quarters = _table(
    "quarters",
    {"node": sa.Text, "start_s": sa.BigInteger, "site": sa.Text},
    covered_s=sa.Double,
    model=sa.Text,
    **dict.fromkeys(Tally().indicators(0), sa.Double),
    tally=sa.LargeBinary,
)
# Quarter hours with readings that `quarters` does not hold yet. Rows are only added and taken, so
# hubs cannot race.
pending = _table(
    "pending",
    {},
    sa.Index("pending_by_node", "node", "start_s"),
    sa.Index("pending_by_time", "start_s"),
    node=sa.Text,
    start_s=sa.BigInteger,
)
set_aside = _table(
    "set_aside",
    {},
    sa.Index("set_aside_by_time", "received_s"),
    received_s=sa.Double,
    topic=sa.Text,
    reason=sa.Text,
    payload=sa.LargeBinary,
)

_VIEWS = {
    "valid_readings": f"""SELECT start_s AS time, node, site, model, flags, {", ".join(NUMBERS)} FROM readings
        WHERE valid = 1 AND flags NOT LIKE '%clock_unsynced%'""",
    "quarter_hours": f"""SELECT start_s AS time, node, site, model,
        CASE WHEN covered_s > 900 THEN 1 ELSE covered_s / 900 END AS coverage,
        {", ".join(Tally().indicators(0))}
        FROM quarters""",
    "latest_readings": f"""SELECT start_s AS time, node, {", ".join(LATEST[1:])} FROM streams AS own
        WHERE received_s = (SELECT max(received_s) FROM streams WHERE node = own.node)""",
    "sequence_gaps": """SELECT node, store_id, before + 1 AS first_seq, seq - 1 AS last_seq, start_s AS time
        FROM (SELECT node, store_id, seq, start_s,
            lag(seq) OVER (PARTITION BY node, store_id ORDER BY seq) AS before
        FROM readings) AS ordered WHERE seq > before + 1""",
}


def insert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that can take ON CONFLICT, which both databases spell alike."""
    return (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(table)


def try_lock(connection: sa.Connection, number: int) -> bool:
    """Until the transaction ends, against other hubs. SQLite has only one."""
    return connection.dialect.name != "postgresql" or bool(
        connection.scalar(sa.func.pg_try_advisory_xact_lock(number))
    )


def open_database(location: str, *, create: bool) -> sa.Engine:
    """`location` is a SQLite file, or a postgresql:// URL."""
    if location.startswith(("postgresql://", "postgres://")):
        try:
            url = sa.make_url(location).set(drivername="postgresql+psycopg")
        except (ValueError, sa.exc.ArgumentError):
            raise UserError("the database's URL must look like postgresql://user@host/name") from None
        engine = sa.create_engine(
            url, pool_pre_ping=True, connect_args={"connect_timeout": 10}, hide_parameters=True
        )
    elif "://" in (path := location.removeprefix("sqlite:///")):
        raise UserError("the database must be a SQLite file or a postgresql:// URL")
    elif not create and not Path(path).is_file():
        raise UserError(f"there is no {path}")
    else:
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=path), connect_args={"timeout": 60}, hide_parameters=True
        )
        sa.event.listen(
            engine,
            "connect",
            lambda db, _: db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"),
        )
    try:
        with engine.begin() as connection:
            _prepare(connection, create)
    except sa.exc.DBAPIError as error:
        raise UserError(f"cannot open the database {engine.url.database}: {error.orig}") from None
    return engine


def _prepare(connection: sa.Connection, create: bool) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
    elif create:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # or a kill could leave half of the tables
    if sa.inspect(connection).has_table("hub"):
        if (version := connection.scalar(sa.select(hub.c.format))) != FORMAT:
            raise UserError(f"the database has format {version}, from a newer dinwatch; upgrade this one")
    elif not create:
        raise UserError("that is not a hub's database; for a node's outbox, use `dinwatch export` first")
    else:
        _metadata.create_all(connection, checkfirst=False)
        for name, query in _VIEWS.items():
            connection.execute(sa.text(f"CREATE VIEW {name} AS {query}"))
        connection.execute(hub.insert().values(format=FORMAT))
