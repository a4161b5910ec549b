"""Store a fleet's messages, and serve a map, a JSON and CSV API, and Prometheus metrics.

example:
  dinwatch hub --broker mqtt://127.0.0.1:1883 --database hub.sqlite
  dinwatch hub --broker mqtts://broker.example.org:8884 --ca-file secrets/ca.crt \\
      --username @hub --password-file secrets/passwords/hub \\
      --database postgresql://dinwatch@db/noise --share city --name hub-1
"""

import argparse
import signal
import threading
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch_deploy.hub import options as periods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    broker = parser.add_argument_group("the broker")
    broker.add_argument(
        "--broker", default="mqtt://127.0.0.1:1883", metavar="URL", help="default: %(default)s"
    )
    broker.add_argument("--topic-prefix", default="dinwatch", metavar="PREFIX")
    broker.add_argument("--protocol", choices=("5", "3.1.1"), default="5")
    broker.add_argument("--username")
    broker.add_argument("--password-file", type=Path, metavar="FILE")
    broker.add_argument("--ca-file", type=Path, metavar="FILE")
    broker.add_argument(
        "--name", help="of its session at the broker; each hub keeps its own (default: dinwatch-hub)"
    )
    broker.add_argument(
        "--share", metavar="GROUP", help="hubs of one group and one PostgreSQL database share the load"
    )
    store = parser.add_argument_group("the database")
    store.add_argument("--database", default="hub.sqlite", metavar="FILE|URL", help="default: %(default)s")
    store.add_argument(
        "--keep-days",
        type=arguments.number(1, 36_500),
        default=35,
        metavar="N",
        help="of single readings (default: 35)",
    )
    store.add_argument(
        "--threshold-db", type=arguments.number(0, 140), metavar="DB", help="for events (default: 70)"
    )
    page = parser.add_argument_group("the page")
    page.add_argument("--host", default="127.0.0.1", help="any other needs --page-password-file")
    page.add_argument("--port", type=arguments.whole_number(0, 65_535), default=8080)
    page.add_argument("--page-password-file", type=Path, metavar="FILE")
    page.add_argument("--title", default="Noise now")
    page.add_argument(
        "--notice", metavar="TEXT", help="shown across the top, such as the credit for the tiles"
    )
    page.add_argument("--tiles", metavar="URL", help="map tiles, with {z}, {x} and {y} (default: none)")
    page.add_argument(
        "--timezone", type=periods.zone, default="UTC", metavar="ZONE", help="for nodes that name none"
    )
    periods.add_periods(parser)


def run(options: argparse.Namespace) -> int:
    import msgspec

    from dinwatch.core.config import Mqtt, Name, Prefix
    from dinwatch_deploy.hub.running import HubSettings, running_hub
    from dinwatch_deploy.hub.web import PageSettings

    if options.share and not (
        options.name and options.protocol == "5" and options.database.startswith("postgres")
    ):
        raise UserError("--share needs MQTT 5, a PostgreSQL database, and a --name of its own for each hub")
    try:
        prefix, share = msgspec.convert((options.topic_prefix, options.share), tuple[Prefix, Name | None])
        mqtt = Mqtt(
            options.broker,
            prefix,
            options.protocol,
            options.username,
            options.password_file,
            ca_file=options.ca_file,
        )
    except ValueError as error:
        raise UserError(f"the broker's options: {error}") from None
    password = (
        options.page_password_file.read_text("utf-8-sig").strip().encode()
        if options.page_password_file
        else None
    )
    if password is not None and len(password) < 8:
        raise UserError(f"the password in {options.page_password_file} needs at least 8 characters")
    page = PageSettings(
        options.title, options.notice, options.tiles, password, options.timezone, periods.summaries(options)
    )
    settings = HubSettings(
        mqtt,
        options.database,
        page,
        options.host,
        options.port,
        options.name or HubSettings.name,
        share,
        options.keep_days,
    )
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    with running_hub(settings) as (address, _):
        print(f"The page is at {address}", flush=True)
        stopping.wait()
    return 0
