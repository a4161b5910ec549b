"""The daemon's part in an update: take the order, fetch its files, try it, and keep it or go back."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from dinwatch.core import orders
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.health import UpdateState
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.database import State
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import Store
from dinwatch.service.recorder import Recorder
from dinwatch.updates.ledger import Ledger

log = logging.getLogger(__name__)


class Updater:
    """Without the fleet's public key it subscribes to nothing. `vet` raises for a bad configuration."""

    def __init__(
        self,
        ledger: Ledger,
        vet: Callable[[Config], None],
        recorder: Recorder,
        store: Store,
        dispatch: Dispatch,
        courier: Courier,
    ) -> None:
        self._ledger, self._vet, self._recorder = ledger, vet, recorder
        self._store, self._dispatch, self._courier = store, dispatch, courier
        self._config = config = ledger.config()
        self._topics = {
            f"{config.topic_root}/{name}": name for name in ("update", "command") if config.updates.public_key
        }
        self._fetching: orders.Update | None = None
        self._missing: dict[str, Path] = {}  # by topic
        self._trial_ends_s = time.monotonic() + ledger.installed.updates.trial_s
        self._refusals: dict[str, str] = {}  # by kind of order
        self.wants_restart = False
        if self._topics:
            courier.announce("config", ledger.running_text)
            courier.subscribe("updates", set(self._topics))
        dispatch.hurry = ledger.entries.trial_begun

    @property
    def running_revision(self) -> int:
        return self._ledger.running.revision if self._ledger.running else 0

    def revision(self, topic: str) -> int:
        return self._ledger.entries.revisions.get(topic, 0)

    @property
    def state(self) -> UpdateState:
        return "fetching" if self._fetching else self._ledger.entries.state

    @property
    def problem(self) -> str | None:
        return next(iter(self._refusals.values()), self._ledger.entries.problem)

    def poll(self) -> None:
        try:
            if self._ledger.entries.trial_begun:
                self._judge_trial()  # orders wait in the courier's box meanwhile
            elif not self.wants_restart:
                for topic, payload in self._courier.take_mail("updates"):
                    self._receive(topic, payload)
        except OSError as error:
            self._refuse("update", f"the disk failed: {error}")

    def _judge_trial(self) -> None:
        scored = self._recorder.count and not {"model_fault", "model_skipped"} & {*self._recorder.last_flags}
        if scored and self._dispatch.delivered and self._courier.is_subscribed("updates"):
            log.info("revision %d works and is kept", self.running_revision)
            self._dispatch.hurry = False
            self._ledger.confirm()
        elif time.monotonic() > self._trial_ends_s:
            problem = self._courier.problem or self._dispatch.last_refusal or "the broker accepted no reading"
            self._ledger.roll_back(f"it did not publish: {problem}" if scored else "it did not measure")
            self.wants_restart = True

    def _receive(self, topic: str, payload: bytes) -> None:
        if path := self._missing.get(topic):
            self._receive_file(topic, path, payload)
        elif (name := self._topics.get(topic)) and not payload:  # withdrawn
            self._refusals.pop(name, None)
            if name == "update":
                self._fetch(None, [])
        elif name:
            try:
                self._receive_order(
                    name,
                    orders.verified(payload, self._config.updates.public_key or "", self._config.node.id),
                )
            except UserError as error:
                self._refuse(name, str(error))

    def _receive_order(self, name: str, order: orders.Order) -> None:
        if orders.topic_of(order) != name:
            raise UserError("it came on the wrong topic")
        highest = max(
            self.revision(name), self._fetching.revision if self._fetching and name == "update" else 0
        )
        if order.revision < highest:
            raise UserError(f"its revision {order.revision} is older than {highest}")
        self._refusals.pop(name, None)
        if order.revision == highest:  # the broker repeats it at each connection
            return
        if isinstance(order, orders.Update):
            self._try(order)
            return
        self._ledger.take(name, order.revision)
        if isinstance(order, orders.Resend):
            self._store.requeue(State.DELIVERED, order.start_s, order.end_s)
            self._courier.wake()
        else:
            self.wants_restart = True

    def _receive_file(self, topic: str, path: Path, content: bytes) -> None:
        if orders.file_name(content) != path.name:
            self._refuse("update", "a file of it is damaged")
            return
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            file.write(content)
        self._refusals.pop("update", None)
        if self._fetching:
            self._try(self._fetching)

    def _try(self, update: orders.Update) -> None:
        problem = None
        try:
            config, attached = self._ledger.admit(update)
            if missing := [path for path in attached if not path.exists()]:
                self._fetch(update, missing)
                return
            self._vet(config)
        except Exception as error:  # whatever is wrong with it, the node goes on as it is
            log.error("rejected revision %d: %s", update.revision, error)
            problem = str(error)[:500]
        self._fetch(None, [])
        self._ledger.conclude(update, problem)
        self.wants_restart = problem is None

    def _fetch(self, update: orders.Update | None, missing: list[Path]) -> None:
        self._fetching = update
        self._missing = {
            f"{self._config.mqtt.prefix}/{orders.FILES_TOPIC}/{path.name}": path for path in missing
        }
        self._courier.subscribe("updates", {*self._topics, *self._missing})

    def _refuse(self, name: str, reason: str) -> None:
        log.error("ignored an order on %s: %s", name, reason)
        self._refusals[name] = f"ignored an order on {name}: {reason}"[:500]
