"""From one reading to the other messages that are stored with it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from dinwatch.core import formats
from dinwatch.core.config import Config
from dinwatch.core.indicators.alerts import Alert, Alerter
from dinwatch.core.indicators.sample import Sample, decode_sample
from dinwatch.core.indicators.summaries import Summariser, Summary
from dinwatch.delivery.outbox import WHOLE_TOPIC, Compose, Message

MEMORY_S = 26 * 3600  # the longest day, and a little more


class Steps:
    """`earlier` holds the last day's stored readings, which put summaries and alerts back where they were."""

    def __init__(self, config: Config, earlier: Iterable[bytes]) -> None:
        self._summariser, self._alerter = Summariser(config), Alerter(config.alerts)
        for payload in earlier:
            if "clock_corrected" not in (sample := decode_sample(payload)).flags:
                self._summariser.add(sample)
                self._alerter.add(sample)

    def advance(self, sample: Sample) -> tuple[Compose, bool]:
        """Its alerts and summaries, once its identity is known, and whether an alert is among them."""
        summaries, alerts = self._summariser.add(sample), self._alerter.add(sample)

        def compose(store_id: str, seq: int) -> list[Message]:
            identity: dict[str, Any] = {"schema": 1, "node": sample.node, "store_id": store_id, "seq": seq}
            return [
                Message(
                    topic,
                    msgspec.json.encode(kind(**identity, **fields)),
                    fields["start"].timestamp(),
                    seq=seq,
                )
                for topic, kind, found in (("alert", Alert, alerts), ("summary", Summary, summaries))
                for fields in found
            ]

        return compose, bool(alerts)


def observations(config: Config, sample: Sample) -> list[Message]:
    start_s = sample.start.timestamp()
    return [
        Message(WHOLE_TOPIC + topic, payload, start_s)
        for topic, payload in formats.observations(config, sample)
    ]
