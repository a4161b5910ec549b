"""What Home Assistant shows. It bypasses the outbox, or a backlog would appear as the present."""

import time

from dinwatch.core import formats
from dinwatch.core.config import Config
from dinwatch.core.indicators.sample import Sample
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.outbox import WHOLE_TOPIC


class LiveState:
    def __init__(self, config: Config, courier: Courier) -> None:
        self._config, self._courier, self._due_s = config, courier, 0.0
        if topic := formats.foreign_topics(config).get("discovery"):
            courier.announce(WHOLE_TOPIC + topic, formats.home_assistant_discovery(config))

    def show(self, sample: Sample) -> None:
        if (
            self._config.formats.home_assistant
            and self._courier.connected
            and time.monotonic() >= self._due_s
        ):
            self._due_s = time.monotonic() + self._config.state_interval_s
            self._courier.post("state", formats.home_assistant_state(sample), retain=False)
