"""Run a fleet from one YAML file of defaults, groups and nodes; see docs/fleet.md.

example:
  dinwatch fleet credentials fleet.yaml
  dinwatch fleet install fleet.yaml --only main-street-01
  dinwatch fleet push fleet.yaml --canary 5%
  dinwatch fleet status fleet.yaml
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.node_options import add_period


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str, example: str = "", *, some: bool = True) -> argparse.ArgumentParser:
        sub = arguments.add_action(actions, name, summary, f"fleet.yaml {example}")
        sub.add_argument("fleet", type=Path, metavar="FLEET.yaml")
        sub.add_argument(
            "--secrets", type=Path, metavar="FOLDER", help="default: secrets, beside the fleet file"
        )
        if some:
            sub.add_argument(
                "--only",
                action="append",
                default=[],
                metavar="NAME",
                help="a node or a group; may be repeated",
            )
        return sub

    render = action("render", "write one checked configuration for each node", "--out build/")
    render.add_argument("--out", type=Path, required=True, metavar="FOLDER")

    credentials = action(
        "credentials",
        "make, renew or revoke credentials, and write Mosquitto's files",
        "--revoke mill-lane-02",
        some=False,
    )
    credentials.add_argument(
        "--renew",
        action="append",
        default=[],
        metavar="NAME",
        help="a node, a group, or a login such as @grafana, which is added if new",
    )
    credentials.add_argument(
        "--revoke", action="append", default=[], metavar="NAME", help="a node or a login"
    )
    credentials.add_argument(
        "--broker-etc",
        type=Path,
        default=Path("/etc/mosquitto/dinwatch"),
        metavar="FOLDER",
        help="default: %(default)s",
    )
    credentials.add_argument(
        "--broker-state",
        type=Path,
        default=Path("/var/lib/mosquitto"),
        metavar="FOLDER",
        help="default: %(default)s",
    )

    install = action(
        "install", "install or upgrade over SSH, and go back if the node is not healthy", "--dry-run"
    )
    install.add_argument("--dry-run", action="store_true", help="say what would change")
    install.add_argument(
        "--parallel", type=arguments.whole_number(1, 200), default=20, metavar="N", help="default: 20"
    )
    install.add_argument("--ssh-config", type=Path, metavar="FILE", help="default: ~/.ssh/config")
    install.add_argument(
        "--prefix", metavar="FOLDER", help="on the node, to try it without root; may hold {id}"
    )
    install.add_argument(
        "--wait-s",
        type=arguments.whole_number(1, 3000),
        default=120,
        metavar="S",
        help="for the first reading",
    )

    bundle = action(
        "bundle", "pack a node's installation for use without the internet", "--only mill-lane-02 --out kits/"
    )
    bundle.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    bundle.add_argument("--os", choices=("bookworm", "trixie"), default="trixie", help="default: trixie")
    bundle.add_argument(
        "--machine", choices=("aarch64", "x86_64"), default="aarch64", help="default: aarch64"
    )
    bundle.add_argument(
        "--deb",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a system package that the node lacks",
    )
    for sub in (install, bundle):
        sub.add_argument(
            "--wheel", type=Path, metavar="FILE", help="default: the dinwatch that is running this"
        )

    push = action(
        "push", "send the changes in the fleet file over MQTT, signed, canaries first", "--canary city-centre"
    )
    push.add_argument("--dry-run", action="store_true", help="only show the difference")
    push.add_argument("--yes", action="store_true", help="do not ask before sending")
    push.add_argument(
        "--canary", default="5%", metavar="WHO", help="a group, a node, a share (default: 5%%), or 0 for none"
    )
    restart = action("restart", "have nodes restart their daemons", "--only mill-lane-02")
    resend = action("resend", "have nodes send a period's readings again", "--since 2027-01-30T00:00Z")
    add_period(resend, required=True)
    status = action(
        "status", "show each node's state; the exit status is 1 if one needs attention", "--format json"
    )
    status.add_argument("--format", choices=("table", "json"), default="table")
    for sub in (push, restart, resend):
        sub.add_argument(
            "--timeout-s", type=arguments.number(1, 86_400), default=420, metavar="S", help="for each wave"
        )
    for sub in (push, restart, resend, status):
        sub.add_argument(
            "--broker", metavar="URL", help="where the nodes are now, if the fleet file moves them"
        )
        sub.add_argument("--topic-prefix", metavar="PREFIX", help="likewise")
        sub.add_argument("--username", help="on a broker that the fleet's own credentials are not for")
        sub.add_argument("--password-file", type=Path, metavar="FILE")


def run(options: argparse.Namespace) -> int:
    from dinwatch_deploy.fleet import actions
    from dinwatch_deploy.fleet.fleet_file import load_fleet
    from dinwatch_deploy.fleet.vault import Vault

    fleet = load_fleet(options.fleet)
    return int(
        getattr(actions, options.action)(fleet, Vault(options.secrets or fleet.folder / "secrets"), options)
    )
