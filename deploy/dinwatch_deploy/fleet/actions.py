"""What each action of `dinwatch fleet` does with its options. Each returns the exit status."""

import json
import sys
import tempfile
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from dinwatch.core import orders
from dinwatch.core.errors import UserError
from dinwatch.core.markdown import markdown
from dinwatch_deploy.fleet import kit, pushing, rendering
from dinwatch_deploy.fleet.console import Console, operator_login
from dinwatch_deploy.fleet.credentials import provide
from dinwatch_deploy.fleet.fleet_file import Fleet, Member
from dinwatch_deploy.fleet.status import status_row
from dinwatch_deploy.fleet.vault import Vault


def render(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    rendering.write_configs(fleet, members := _admitted(fleet, vault, options), vault, options.out)
    print(f"wrote {len(members)} configurations under {options.out}")
    return 0


def credentials(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    print(
        *provide(
            fleet,
            vault,
            options.renew,
            options.revoke,
            options.broker_etc.absolute(),
            options.broker_state.absolute(),
        ),
        sep="\n",
    )
    return 0


def install(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    from dinwatch_deploy.fleet import ssh_install

    members, failed = _admitted(fleet, vault, options), []
    for member in members:
        rendering.render(fleet, member, vault)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = kit.chosen_wheel(options.wheel, Path(scratch))

        def kit_of(member: Member) -> bytes:
            kit.write_kit(fleet, member, vault, wheel, [], path := Path(scratch, "kit.tar"))
            return path.read_bytes()

        def options_of(member: Member) -> list[str]:
            prefix = ["--prefix", options.prefix.replace("{id}", member.id)] if options.prefix else []
            return ["--wait", str(options.wait_s), *prefix, *["--dry-run"] * options.dry_run]

        for outcome in ssh_install.install(
            members, kit_of, options_of, options.ssh_config, options.parallel, as_root=not options.prefix
        ):
            lines = (
                line if line.isprintable() else ascii(line)
                for line in outcome.lines
                if not line.startswith("INFO:")
            )
            print(
                f"{outcome.node}: {'ok' if outcome.succeeded else 'FAILED'}", *lines, sep="\n  ", flush=True
            )
            failed += [] if outcome.succeeded else [outcome.node]
    print(f"{len(members) - len(failed)} of {len(members)} nodes are in order")
    return 1 if failed else 0


def bundle(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    members = _admitted(fleet, vault, options)
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = kit.chosen_wheel(options.wheel, Path(scratch))
        wheels = kit.download_dependencies(
            wheel, options.machine, kit.PYTHONS[options.os], Path(scratch, "wheels")
        )
        for member in members:
            kit.write_kit(
                fleet, member, vault, wheel, [*wheels, *options.deb], out := options.out / f"{member.id}.tar"
            )
            print(
                f"{out}: on the node, run: tar xf {out.name} && sudo sh kit/install.sh && rm -r kit "
                f"{out.name}"
            )
    return 0


def push(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    members = _admitted(fleet, vault, options)
    wanted = {member.id: rendering.render(fleet, member, vault) for member in members}
    with closing(_console(fleet, members, vault, options, vault.public_key)) as console:
        due = {
            node: rendered
            for node, rendered in wanted.items()
            if pushing.needs_update(console.seen[node], rendered)
        }
        if not due:
            print("nothing to send")
            return 0
        print(pushing.differences(console, due), end="\n\n", flush=True)
        if options.dry_run:
            return 0
        waves = pushing.waves([member for member in members if member.id in due], console, options.canary)
        if not (options.yes or sys.stdin.isatty()):
            raise UserError("nothing was sent; add --yes where nobody can be asked")
        if not options.yes and input(
            f"Send to {len(due)} nodes, {len(waves[0])} first? [y/N] "
        ).strip().lower() not in ("y", "yes"):
            return 1
        files = {
            f"{console.prefix(member)}/{orders.FILES_TOPIC}/{name}": content
            for wave in waves
            for member in wave
            for name, content in due[member.id].files.items()
        }
        pusher = pushing.Pusher(console, vault, options.timeout_s)
        return (
            0
            if pusher.send(waves, lambda m, revision: orders.Update(m.id, revision, due[m.id].text), files)
            else 1
        )


def restart(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    return _command(fleet, vault, options, orders.Restart)


def resend(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    return _command(fleet, vault, options, orders.Resend, options.since, options.until)


def status(fleet: Fleet, vault: Vault, options: Namespace) -> int:
    members = _admitted(fleet, vault, options)
    with closing(
        _console(fleet, members, vault, options, vault.public_key if vault.exists else None)
    ) as console:
        rows = [status_row(m, console.seen[m.id], rendering.render(fleet, m, vault).text) for m in members]
    if options.format == "json":
        print(json.dumps(rows, indent=1))
    else:
        print(
            markdown(
                {
                    "fleet": [
                        row
                        | {
                            "online": "yes" if row["online"] else "no",
                            "attention": ", ".join(row["attention"]),
                        }
                        for row in rows
                    ]
                }
            )
        )
    return 1 if any(row["attention"] for row in rows) else 0


def _command(
    fleet: Fleet,
    vault: Vault,
    options: Namespace,
    kind: type[orders.Restart | orders.Resend],
    *period_s: float,
) -> int:
    members = _admitted(fleet, vault, options)
    with closing(_console(fleet, members, vault, options, vault.public_key)) as console:
        pusher = pushing.Pusher(console, vault, options.timeout_s)
        return (
            0
            if pusher.send([members], lambda member, revision: kind(member.id, revision, *period_s), {})
            else 1
        )


def _admitted(fleet: Fleet, vault: Vault, options: Namespace) -> list[Member]:
    members = fleet.chosen(options.only)
    if revoked := [member.id for member in members if vault.is_revoked(member.id)]:
        print(f"left out as revoked: {', '.join(revoked)}", file=sys.stderr)
    if not (members := [member for member in members if member.id not in revoked]):
        raise UserError("no node is left; bring one back with `dinwatch fleet credentials --renew`")
    return members


def _console(
    fleet: Fleet, members: list[Member], vault: Vault, options: Namespace, public_key: str | None
) -> Console:
    login = operator_login(fleet, vault, options.broker, options.username, options.password_file)
    return Console(login, members, public_key, options.topic_prefix)
