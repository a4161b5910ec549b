"""Answering a hub that has missed some readings."""

import logging
import time

import msgspec

from dinwatch.core.config import Config
from dinwatch.core.gaps import MISSING_TOPIC, Missing
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.store import Store

log = logging.getLogger(__name__)

# Requests are not signed, so they can at most double a node's traffic, after a first three days' worth.
_ALLOWANCE = 3 * 10_800
_REFILL_PER_S = 1 / 8


class Repairs:
    def __init__(self, config: Config, store: Store, courier: Courier) -> None:
        self._store, self._courier = store, courier
        self._topic = f"{config.topic_root}/{MISSING_TOPIC}"
        self._allowance, self._at_s = float(_ALLOWANCE), time.monotonic()
        if config.mqtt.answer_hub:
            courier.subscribe("repairs", {self._topic})

    def poll(self) -> None:
        for _, payload in self._courier.take_mail("repairs"):
            try:
                missing = msgspec.json.decode(payload, type=Missing)
            except msgspec.DecodeError as error:
                log.warning("ignored a request on %s: %s", self._topic, error)
                continue
            now_s = time.monotonic()
            self._allowance, self._at_s = (
                min(_ALLOWANCE, self._allowance + (now_s - self._at_s) * _REFILL_PER_S),
                now_s,
            )
            self._allowance -= self._store.requeue_missing(missing, int(self._allowance))
            self._courier.wake()
