"""Running each node's kit over SSH, several at a time."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from pyinfra.api import Config, Inventory, State
from pyinfra.api.exceptions import PyinfraError

from dinwatch_deploy.fleet.fleet_file import Member

_CONNECT_S, _INSTALL_S = 30, 3600


class Outcome(NamedTuple):
    node: str
    succeeded: bool
    lines: list[str]


def install(
    members: Sequence[Member],
    kit_of: Callable[[Member], bytes],
    options_of: Callable[[Member], list[str]],
    ssh_config: Path | None,
    parallel: int,
    *,
    as_root: bool,
) -> Iterator[Outcome]:
    """Yields as each node finishes. One that fails does not stop the others."""
    hosts = []
    for member in members:
        user, _, address = member.ssh.rpartition("@")
        settings = {"ssh_hostname": address, "ssh_user": user, "ssh_config_file": str(ssh_config or "")}
        hosts.append((member.id, {name: value for name, value in settings.items() if value}))
    state = State(
        Inventory((hosts, {})), Config(PARALLEL=min(parallel, len(hosts)), CONNECT_TIMEOUT=_CONNECT_S)
    )
    logging.getLogger("pyinfra").setLevel(logging.CRITICAL)
    logging.getLogger("paramiko").setLevel(logging.CRITICAL)

    def on(member: Member) -> Outcome:
        host = state.inventory.get_host(member.id)
        try:
            host.connect(show_errors=False, raise_exceptions=True)
            return Outcome(member.id, *_run_kit(host, kit_of(member), options_of(member), as_root))
        except (PyinfraError, OSError, EOFError) as error:
            return Outcome(member.id, False, [f"cannot install over `ssh {member.ssh}`: {error}"])
        finally:
            if host.connected:
                host.disconnect()

    yield from state.pool.imap_unordered(on, members)


def _run_kit(host: Any, kit: bytes, options: Sequence[str], as_root: bool) -> tuple[bool, list[str]]:
    made, output = host.run_shell_command("mktemp -d")
    if not made:
        return False, output.output_lines
    folder = quote(output.stdout_lines[-1])
    try:
        host.put_file(io.BytesIO(kit), f"{output.stdout_lines[-1]}/kit.tar")
        sudo = '$([ "$(id -u)" = 0 ] || echo sudo -n)' if as_root else ""
        command = (
            f"cd {folder} && tar xf kit.tar && {sudo} sh kit/install.sh {' '.join(map(quote, options))} 2>&1"
        )
        succeeded, output = host.run_shell_command(command, _timeout=_INSTALL_S)
    finally:
        host.run_shell_command(f"rm -r {folder}")
    return succeeded, output.output_lines
