"""Sending signed updates and commands: the difference first, then canaries, then the rest."""

import difflib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dinwatch.core import orders
from dinwatch.core.errors import UserError
from dinwatch_deploy.fleet.console import Console, Seen
from dinwatch_deploy.fleet.fleet_file import Member
from dinwatch_deploy.fleet.rendering import Rendered
from dinwatch_deploy.fleet.vault import Vault

_DIFFERENCES_SHOWN = 20
_WAVE_GROWTH = 5


def waiting_update(seen: Seen) -> orders.Update | None:
    """The update that the broker holds and the node has not dealt with."""
    taken = seen.health.update_revision if seen.health else 0
    return seen.update if isinstance(seen.update, orders.Update) and seen.update.revision > taken else None


def needs_update(seen: Seen, rendered: Rendered) -> bool:
    if waiting := waiting_update(seen):
        return waiting.config != rendered.text
    return seen.config != rendered.text


def differences(console: Console, due: dict[str, Rendered]) -> str:
    """Nodes with the same changes share one entry."""
    nodes_by_change: dict[str, list[str]] = {}
    for node, rendered in due.items():
        seen = console.seen[node]
        before = waiting.config if (waiting := waiting_update(seen)) else seen.config
        change = (
            "  (it has not said what it runs, so it gets its whole configuration)"
            if before is None
            else _changes(before, rendered.text)
        )
        nodes_by_change.setdefault(change, []).append(node)
    parts = [f"{_some(nodes)}:\n{change}" for change, nodes in nodes_by_change.items()]
    rest = [f"and {len(parts) - _DIFFERENCES_SHOWN} other changes; see them with --only"] * (
        len(parts) > _DIFFERENCES_SHOWN
    )
    return "\n\n".join(parts[:_DIFFERENCES_SHOWN] + rest)


def _changes(before: str, after: str) -> str:
    def keyed(text: str) -> list[str]:
        lines, section = [], ""
        for line in text.splitlines():
            section = section if line.startswith((" ", "-")) else line
            lines.append(line if line == section else f"{section} {line.strip()}")
        return lines

    changed = [
        line
        for line in difflib.ndiff(keyed(before), keyed(after))
        if line[0] in "+-" and not line.endswith(":")
    ]
    # What a node says it runs is its own text, and must not steer the terminal.
    return "\n".join(f"  {line if line.isprintable() else ascii(line)}" for line in changed)


def _some(nodes: Sequence[str]) -> str:
    return ", ".join(nodes[:5]) + f" and {len(nodes) - 5} more" * (len(nodes) > 5)


def waves(members: Sequence[Member], console: Console, canary: str) -> list[list[Member]]:
    """The canaries, then ever larger shares of the online nodes, and last those that are offline."""
    online = [member for member in members if console.seen[member.id].online]
    if canary.removesuffix("%") == "0":
        return [list(members)]
    if canary.endswith("%"):
        try:
            first = online[: math.ceil(len(online) * min(100, max(0, float(canary[:-1]))) / 100)]
        except ValueError:
            raise UserError(f"--canary is a group, a node or a share such as 5%, not {canary!r}") from None
    else:
        first = [member for member in online if canary in (member.id, *member.groups)]
    if not first:
        raise UserError(
            f"no canary ({canary}) is online and due; choose another, or send untried with --canary 0"
        )
    canaries = {member.id for member in first}
    result, rest = [first], [member for member in online if member.id not in canaries]
    while rest:
        size = _WAVE_GROWTH * sum(map(len, result))
        result, rest = [*result, rest[:size]], rest[size:]
    return [*result, *filter(None, [[member for member in members if not console.seen[member.id].online]])]


@dataclass
class Pusher:
    console: Console
    vault: Vault
    timeout_s: float

    def send(
        self,
        groups: list[list[Member]],
        order_for: Callable[[Member, int], orders.Order],
        files: dict[str, bytes],
    ) -> bool:
        """Wave by wave, and stops at the first failure. `files` is by topic."""
        revision = self._next_revision()
        self.console.retain(files)
        for index, wave in enumerate(groups):
            sent = {member.id: order_for(member, revision) for member in wave}
            topics = {m.id: f"{self.console.root(m)}/{orders.topic_of(sent[m.id])}" for m in wave}
            awaited = [node for node in sent if self.console.seen[node].online]
            self.console.retain(
                {
                    topics[node]: orders.signed(order, self.vault.signing_key.sign)
                    for node, order in sent.items()
                }
            )
            if offline := [node for node in sent if not self.console.seen[node].online]:
                print(f"revision {revision} waits at the broker for {_some(offline)}", flush=True)
            if failures := self._failures([sent[node] for node in awaited]):
                self.console.retain({topics[node]: b"" for node in failures})
                for node, problem in failures.items():
                    print(f"{node} failed: {problem if problem.isprintable() else ascii(problem)}")
                print(f"stopped; {sum(map(len, groups[index + 1 :]))} nodes were left as they are")
                return False
            if awaited:
                print(f"revision {revision} is done on {_some(awaited)}", flush=True)
        return True

    def _failures(self, sent: list[orders.Order]) -> dict[str, str]:
        def outcomes() -> dict[str, str | None]:
            return {order.node: _outcome(self.console.seen[order.node], order) for order in sent}

        self.console.wait(lambda: None not in outcomes().values(), self.timeout_s)
        return {
            node: outcome or f"no answer in {self.timeout_s:g} s"
            for node, outcome in outcomes().items()
            if outcome != ""
        }

    def _next_revision(self) -> int:
        """The time, unless a higher one has been used; so it rises even if the broker forgets everything."""
        used = [0]
        for seen in self.console.seen.values():
            used += [order.revision for order in (seen.update, seen.command) if order]
            # What a node says is not signed, so it cannot push the count far ahead.
            said = (seen.health.update_revision, seen.health.command_revision) if seen.health else ()
            used += [revision for revision in said if revision < time.time() + 86_400]
        return max(int(time.time()), max(used) + 1)


def _outcome(seen: Seen, order: orders.Order) -> str | None:
    """None while it is open, and an empty text for success."""
    if not (health := seen.health):
        return None
    if not isinstance(order, orders.Update):
        return "" if health.command_revision >= order.revision else None
    if health.update_revision != order.revision or health.update_state in ("trial", "fetching"):
        return None
    return (
        ""
        if health.update_state == "applied"
        else f"{health.update_state.replace('_', ' ')}: {health.update_problem}"
    )
