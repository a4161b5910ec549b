"""The hub's page, API and metrics. Nothing here changes the database."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import flask
import msgspec
import sqlalchemy as sa
from werkzeug.exceptions import HTTPException

from dinwatch.core.config import Summaries
from dinwatch.core.indicators.days import QUARTER_S
from dinwatch.core.node_options import unix_s_of
from dinwatch.core.reading import utc_time
from dinwatch.core.rows import Row, csv_lines
from dinwatch_deploy.hub import history, metrics, node_view, overview, schema
from dinwatch_deploy.hub.subscriber import Subscriber

# The longest period of one request, in days, by table
_LONGEST_DAYS = {"readings": 31, "quarters": 400, "days": 400, "summaries": 400, "alerts": 400, "gaps": 400}


@dataclass(frozen=True)
class PageSettings:
    title: str
    notice: str | None  # shown across the top
    tiles: str | None
    password: bytes | None
    zone: ZoneInfo  # for the nodes that name none
    summaries: Summaries


def create_app(engine: sa.Engine, subscriber: Subscriber, settings: PageSettings) -> flask.Flask:
    app = flask.Flask(__name__, static_folder="page", static_url_path="")
    if not settings.password:
        app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost", "[::1]"]  # against DNS rebinding
    tiles = urlsplit(settings.tiles or "")
    policy = f"default-src 'self'; img-src data: {f'{tiles.scheme}://{tiles.netloc}' if tiles.netloc else ''}"

    @app.before_request
    def require_password() -> flask.Response | None:
        given = flask.request.authorization
        if settings.password and not (
            given and secrets.compare_digest((given.password or "").encode(), settings.password)
        ):
            return flask.Response(
                "The hub's password is needed, with any user name.\n",
                401,
                {"WWW-Authenticate": 'Basic realm="dinwatch"'},
            )
        return None

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        return response

    app.register_error_handler(HTTPException, lambda error: (_json({"error": error.description}), error.code))
    app.register_error_handler(
        sa.exc.DBAPIError, lambda _: (_json({"error": "the database does not answer"}), 503)
    )

    def found(connection: sa.Connection, node: str) -> Row:
        rows = overview.fleet(connection, time.time(), node) if node.isprintable() else []
        return rows[0] if rows else flask.abort(404, "there is no such node")

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/hub")
    def about() -> flask.Response:
        return _json(
            {
                "title": settings.title,
                "notice": settings.notice,
                "tiles": settings.tiles,
                "is_storing": subscriber.problem is None,
            }
        )

    @app.get("/api/nodes")
    def nodes() -> flask.Response:
        with engine.connect() as connection:
            return _table(overview.fleet(connection, time.time()))

    @app.get("/api/nodes/<node>/timeline")
    def timeline(node: str) -> flask.Response:
        with engine.connect() as connection:
            return _table(node_view.timeline(connection, found(connection, node)["node"], time.time()))

    @app.get("/api/nodes/<node>/past")
    def past(node: str) -> flask.Response:
        with engine.connect() as connection:
            summary = found(connection, node)
            calendar = node_view.calendar_of(summary["timezone"], settings.zone, settings.summaries)
            return _json(node_view.past(connection, summary, calendar, time.time()))

    @app.get(f"/api/nodes/<node>/<any({', '.join(_LONGEST_DAYS)}):table>")
    def period(node: str, table: str) -> flask.Response:
        start_s, end_s = _period_s(_LONGEST_DAYS[table])
        with engine.connect() as connection:
            summary = found(connection, node)
        return _table(_period_rows(engine, table, summary, start_s, end_s, settings))

    @app.get("/metrics")
    def exposition() -> flask.Response:
        try:
            with engine.connect() as connection:
                rows, is_storing = overview.fleet(connection, time.time()), subscriber.problem is None
        except sa.exc.DBAPIError:
            rows, is_storing = [], False
        return flask.Response(
            metrics.exposition(rows, subscriber.counts, is_storing),
            content_type="text/plain; version=0.0.4; charset=utf-8",
        )

    return app


def _period_rows(
    engine: sa.Engine, table: str, summary: Row, start_s: float, end_s: float, settings: PageSettings
) -> Iterator[Row]:
    node, threshold_db = summary["node"], settings.summaries.threshold_db
    with engine.connect() as connection:
        if table == "readings":
            yield from map(msgspec.to_builtins, history.samples(connection, node, start_s, end_s))
        elif table == "gaps":
            yield from overview.gaps(connection, node)
        elif table == "quarters":
            for at_s, site, tally in history.quarters(connection, node, start_s, end_s, threshold_db):
                place = {"start": msgspec.to_builtins(utc_time(at_s)), "site": site, "model": tally.model}
                yield (
                    place | {"coverage": round(tally.coverage(QUARTER_S), 3)} | tally.indicators(threshold_db)
                )
        elif table == "days":
            calendar = node_view.calendar_of(summary["timezone"], settings.zone, settings.summaries)
            first, last = (calendar.edges_s(calendar.place(at_s)[0]) for at_s in (start_s, end_s - 1))
            quarters = history.quarters(connection, node, first[0], last[-1], threshold_db)
            for site in dict.fromkeys(quarter.site for quarter in quarters):
                yield from (
                    {"site": site} | row
                    for row in node_view.day_rows(calendar, [q for q in quarters if q.site == site])
                )
        else:
            notices = schema.notices.c
            query = sa.select(notices.payload).filter_by(
                node=node, kind={"summaries": "summary", "alerts": "alert"}[table]
            )
            payloads = connection.scalars(
                query.where(notices.start_s >= start_s, notices.start_s < end_s).order_by(notices.start_s)
            )
            rows = list(map(msgspec.json.decode, payloads))
            columns = {name: None for row in rows for name in row}  # a day has more than an interval
            yield from (columns | row for row in rows)


def _period_s(longest_days: int) -> tuple[float, float]:
    arguments = flask.request.args
    try:
        # An unescaped + in a zone arrives as a space.
        end_s = unix_s_of(arguments["until"].replace(" ", "+")) if "until" in arguments else time.time()
        start_s = unix_s_of(arguments["since"].replace(" ", "+")) if "since" in arguments else end_s - 86_400
    except ValueError as error:
        flask.abort(400, str(error))
    if not 0 < end_s - start_s <= longest_days * 86_400 or not 0 <= start_s < 7e9:
        flask.abort(400, f"since must lie before until, by at most {longest_days} days")
    return start_s, end_s


def _json(value: Any) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), mimetype="application/json")


def _table(rows: Iterable[Row]) -> flask.Response:
    if (wanted := flask.request.args.get("format", "json")) == "csv":
        return flask.Response(csv_lines(rows), mimetype="text/csv")
    if wanted != "json":
        flask.abort(400, "format must be json or csv")
    return (
        _json(rows)
        if isinstance(rows, list)
        else flask.Response(_json_array(rows), mimetype="application/json")
    )


def _json_array(rows: Iterable[Row]) -> Iterator[bytes]:
    yield b"["
    for index, row in enumerate(rows):
        yield b",\n" * bool(index) + msgspec.json.encode(row)
    yield b"]"
