"""Prometheus metrics. The alert rules that use them are in alert-rules.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

# name: the overview's field, its factor, what it is
_GAUGES = {
    "last_reading_timestamp_seconds": ("start_s", 1, "The start of the node's latest reading"),
    "annoyance": ("annoyance", 1, "Of the latest reading, if that is recent and valid"),
    "laeq_decibels": ("laeq_db", 1, "Of the latest reading, if that is recent and valid"),
    "backlog_messages": ("backlog", 1, "Waiting in the node's outbox"),
    "missing_readings": ("missing", 1, "Numbers missing from the node's sequence"),
    "calibration_age_seconds": (
        "calibration_age_days",
        86_400,
        "Absent if the calibration was only typed in",
    ),
    "certificate_expiry_timestamp_seconds": ("certificate_expires_s", 1, "Of the node's client certificate"),
}


@dataclass
class _Snapshot:
    nodes: list[dict[str, Any]]
    counts: Mapping[str, int]
    is_storing: bool

    def collect(self) -> Iterator[Metric]:
        for name, (field, factor, meaning) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"dinwatch_node_{name}", meaning, labels=["node"])
            for row in self.nodes:
                if row[field] is not None:
                    gauge.add_metric([row["node"]], row[field] * factor)
            yield gauge
        online = GaugeMetricFamily(
            "dinwatch_node_online", "1 while it is connected to the broker", labels=["node"]
        )
        faults = GaugeMetricFamily(
            "dinwatch_node_fault", "1 for each fault in its health", labels=["node", "fault"]
        )
        for row in self.nodes:
            online.add_metric([row["node"]], row["status"] == "online")
            for fault in set(row["faults"]):
                faults.add_metric([row["node"], fault], 1)
        messages = CounterMetricFamily(
            "dinwatch_hub_messages", "Readings taken in, and messages set aside", labels=["result"]
        )
        for result, count in self.counts.items():
            messages.add_metric([result], count)
        yield from (online, faults, messages)
        yield GaugeMetricFamily(
            "dinwatch_hub_storing", "1 while broker and database both work", self.is_storing
        )


def exposition(nodes: list[dict[str, Any]], counts: Mapping[str, int], is_storing: bool) -> bytes:
    return generate_latest(_Snapshot(nodes, counts, is_storing))
