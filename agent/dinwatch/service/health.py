"""Gathering the health message, and deciding when to send it."""

import sys
import time

from dinwatch import __version__
from dinwatch.core.health import Fault, Health
from dinwatch.core.reading import utc_time
from dinwatch.delivery.parcels import BATCH_INTERVAL_S
from dinwatch.delivery.salvage import count_set_aside
from dinwatch.service import host
from dinwatch.service.parts import Parts

_REPORTS_ON_CHANGE = 5  # at most, between two regular ones


class HealthReporter:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._began_s = self._due_s = time.monotonic()
        self._cpu = host.CpuMeter()
        self._reported: object = None
        self._reported_orders: object = None
        self._changes_left = 0

    def is_due(self) -> bool:
        """At each interval, and when the faults change. Answering yes counts as reporting."""
        updater, state = (
            self._parts.updater,
            (self.faults(), self._parts.source.state, self._parts.updater.problem),
        )
        orders = updater.state, updater.revision("update"), updater.revision("command")
        if time.monotonic() >= self._due_s:
            self._due_s, self._changes_left = (
                time.monotonic() + self._parts.config.health_interval_s,
                _REPORTS_ON_CHANGE,
            )
        elif state != self._reported and self._changes_left:
            self._changes_left -= 1
        elif orders == self._reported_orders:  # the operator is waiting to hear of these
            return False
        self._reported, self._reported_orders = state, orders
        return True

    def faults(self) -> list[Fault]:
        parts = self._parts
        flags = parts.recorder.last_flags
        conditions: dict[Fault, bool] = {
            "broker_refusing": parts.store.totals().refused > 0,
            "broker_unreachable": parts.courier.problem is not None,
            "channel_drift": parts.recorder.drift.is_fault,
            "clock_unsynced": not parts.clock.is_trusted(),
            "dead_channel": "dead_channel" in flags,
            "disk_unwritable": parts.store.disk_problem is not None,
            "microphone_degraded": parts.recorder.grading.is_fault,
            "microphone_hung": parts.source.state == "hung",
            "microphone_missing": parts.source.state == "missing",
            "model_fault": "model_fault" in flags,
            "model_skipped": "model_skipped" in flags,
            "silence": "silence" in flags,
            "update_failed": parts.updater.problem is not None,
        }
        return [fault for fault, holds in conditions.items() if holds]

    def report(self) -> Health:
        parts = self._parts
        node, directory, recorder = parts.config.node, parts.config.storage.directory, parts.recorder
        now, faults, totals = utc_time(time.time()), self.faults(), parts.store.totals()
        recorder.calibrations.refresh()
        calibration = [recorder.calibrations.find(*each) for each in enumerate(recorder.inputs)]
        times = [channel.measured_at for channel in calibration if channel and channel.measured_at]
        return Health(
            schema=1,
            node=node.id,
            time=now,
            faults=list(faults),
            fault_count=len(faults),
            uptime_s=round(time.monotonic() - self._began_s, 1),
            version=__version__,
            python=sys.version.split()[0],
            runtime=parts.model.runtime,
            model=parts.model.version,
            site=node.site.id if node.site else None,
            height_m=node.site.height_m if node.site else None,
            mounting=node.site.mounting if node.site else None,
            latitude=node.location.latitude if node.location else None,
            longitude=node.location.longitude if node.location else None,
            timezone=node.timezone,
            microphone=parts.source.state,
            microphone_detail=parts.source.detail,
            microphone_restarts=parts.source.restarts,
            microphone_grade=recorder.grading.grade,
            dead_channel=recorder.dead_input,
            channel_drift_db=recorder.drift.drift_db,
            calibration="measured" if len(times) == len(calibration) else "typed",
            calibration_time=min(times, default=None),
            calibration_age_days=round((now - min(times)).total_seconds() / 86_400, 2) if times else None,
            full_scale_db=[channel.full_scale_db for channel in calibration if channel],
            clock_trusted=0 if "clock_unsynced" in faults else 1,
            readings=recorder.count,
            last_reading=recorder.last_start,
            gaps=recorder.flag_counts["gap"],
            model_skips=recorder.flag_counts["model_skipped"],
            model_faults=recorder.flag_counts["model_fault"],
            broker_problem=parts.courier.problem,
            last_refusal=parts.dispatch.last_refusal if totals.refused else None,
            batch_interval_s=BATCH_INTERVAL_S * parts.config.mqtt.low_traffic,
            delivered=parts.dispatch.delivered,
            backlog=totals.backlog,
            refused=totals.refused,
            dropped=totals.dropped,
            outboxes_set_aside=count_set_aside(directory),
            certificate_expires=parts.courier.certificate_expires,
            revision=parts.updater.running_revision,
            update_revision=parts.updater.revision("update"),
            update_state=parts.updater.state,
            update_problem=parts.updater.problem,
            command_revision=parts.updater.revision("command"),
            disk_problem=parts.store.disk_problem,
            outbox_megabytes=round(totals.used_bytes / 1e6, 2),
            disk_free_megabytes=host.free_megabytes(directory),
            cpu_percent=self._cpu.percent(),
            memory_megabytes=host.memory_megabytes(),
            temperature_c=host.temperature_c(),
        )
