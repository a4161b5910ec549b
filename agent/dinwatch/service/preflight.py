"""The checks of `dinwatch check`. Each returns what it found, or raises UserError with the cure."""

import contextlib
import json
import os
import sqlite3
import ssl
import tempfile
import time
from collections.abc import Callable

import numpy as np

from dinwatch.capture.opening import open_source
from dinwatch.capture.source import Captured
from dinwatch.core.config import Config
from dinwatch.core.credentials import load_credentials
from dinwatch.core.errors import UserError
from dinwatch.core.health import Health
from dinwatch.core.model import Model
from dinwatch.core.units import WINDOW_S, WINDOW_SAMPLES
from dinwatch.delivery.database import FILE_NAME, connect_to_read
from dinwatch.delivery.link import Link, LinkError
from dinwatch.service import control, host
from dinwatch.service.calibrations import Calibrations
from dinwatch.service.clock import SystemClock
from dinwatch.service.recorder import make_pipeline, response_corrections

_QUIETEST_DB = 15  # LAeq; no microphone of this kind has less noise of its own
_HEADROOM_DB = 10
_LEAST_FREE_MEGABYTES = 50
_ANSWER_S = 10


class Caution(UserError):
    """The node will work, but not at its best."""


def check_calibration(config: Config) -> str:
    inputs = config.audio.channels or [1]
    calibrations = Calibrations(config)
    calibrations.in_use(inputs)
    found = [calibrations.find(*each) for each in enumerate(config.audio.channels or [1, 2])]
    return "full scale is " + " and ".join(
        f"{c.full_scale_db} dB ({f'measured {c.measured_at:%Y-%m-%d}' if c.measured_at else 'typed in'})"
        for c in found
        if c
    )


def check_model(config: Config) -> str:
    model = Model(config.model.file, config.model.sound_field)
    noise_pa = np.random.default_rng(0).normal(0, 0.02, (2, WINDOW_SAMPLES)).astype(np.float32)
    began_s = time.monotonic()
    scores = model.score(noise_pa)
    if not np.isfinite(list(scores.values())).all():
        raise UserError(f"{model.version} gives {scores} for plain noise; convert it again")
    if (took_s := time.monotonic() - began_s) > WINDOW_S / 2:
        raise Caution(
            f"{model.version} takes {took_s:.1f} s a window, so scores may be skipped; use a smaller model"
        )
    return f"{model.version} on {model.runtime}, {took_s * 1000:.0f} ms a window"


def check_microphone(config: Config) -> str:
    if health := control.ask(config.storage.directory, control.AskHealth(), Health):
        if faults := {"microphone_missing", "microphone_hung", "dead_channel", "silence"} & set(
            health.faults
        ):
            raise UserError(
                f"the running daemon reports {min(faults)} ({health.microphone_detail}); check the wiring"
            )
        return f"in use by the running daemon: {health.microphone_detail or health.microphone}"
    captured, name = _one_window(config)
    pipeline = make_pipeline(config, Model())
    pipeline.full_scale_db = [c.full_scale_db for c in Calibrations(config).in_use(captured.inputs)]
    result = pipeline.measure(captured.window)
    flags, laeq_db = result.measurement.flags, result.measurement.laeq_db
    if laeq_db is None or laeq_db < max(_QUIETEST_DB, (config.calibration.noise_floor_db or 0) - 3):
        raise UserError(
            f"{name} gives {'silence' if laeq_db is None else f'only {laeq_db:.0f} dB(A)'}; "
            "check its power, the "
            "mixer's gain and mute, and calibration.full_scale_db. An I2S word shifted by 8 bits loses 48 dB"
        )
    if "dead_channel" in flags:
        raise UserError(
            f"input {captured.inputs[1 - min(result.channel_laeq_db)]} of {name} is dead; check its wiring, "
            "or name only the other in audio.channels"
        )
    if "clipped" in flags or (
        laeq_db > min(pipeline.full_scale_db) - _HEADROOM_DB and "calibrator" not in flags
    ):
        raise UserError(
            f"{name} is at or near full scale; lower the mixer's gain and calibrate again. "
            "An I2S word shifted by 8 bits gains 48 dB"
        )
    if "gap" in flags:
        raise UserError(f"{name} loses sound; try another USB port or a stronger power supply")
    return f"{name}: {' and '.join(f'{db:.1f}' for db in result.channel_laeq_db.values())} dB(A)"


def _one_window(config: Config) -> tuple[Captured, str | None]:
    with contextlib.closing(open_source(config.audio, hurry=True)) as source:
        while not (ready := source.read(1)):
            if source.state in ("missing", "hung"):
                raise UserError(
                    f"{source.detail}; plug it in, and set audio.device to a name from `dinwatch devices`"
                )
        return ready[0], source.detail


def check_disk(config: Config) -> str:
    directory = config.storage.directory
    # Nothing is created here: made by root, the directory would be of no use to the daemon's user.
    existing = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(
            f"cannot write in {existing}: {error.strerror}; free some space, remount it, "
            "or give it to this user"
        ) from error
    if (directory / FILE_NAME).exists():
        try:
            connect_to_read(directory / FILE_NAME, immutable=True).close()
        except sqlite3.Error as error:
            raise Caution(f"the outbox cannot be read ({error}); the daemon will set it aside") from error
    if (free_megabytes := host.free_megabytes(existing) or 0) < _LEAST_FREE_MEGABYTES:
        raise Caution(
            f"only {free_megabytes:.0f} MB are free in {existing}; free some space, "
            "or an outage will lose readings"
        )
    return f"{directory} can be written; {free_megabytes:.0f} MB free"


def check_clock(config: Config) -> str:
    if not SystemClock(config.clock.always_trusted).is_trusted():
        raise Caution(
            "no time service has set the clock, so readings will be flagged clock_unsynced; run `timedatectl "
            "set-ntp true`, or set clock.always_trusted if the node has a battery-backed clock"
        )
    return time.strftime("trusted; it is %Y-%m-%d %H:%M:%S UTC", time.gmtime())


def check_broker(config: Config) -> str:
    mqtt, topic = config.mqtt, f"{config.topic_root}/check"
    # A broker may allow a node one connection, so a running daemon is asked and not disturbed.
    if health := control.ask(config.storage.directory, control.AskHealth(), Health):
        if problem := health.broker_problem or health.last_refusal:
            raise UserError(f"the running daemon reports: {problem}; stop it and check again for the cure")
        return f"the running daemon has delivered {health.delivered} messages to {mqtt.url}"
    try:
        link = Link(mqtt, load_credentials(mqtt), topic.replace("/", "-"), None)
        try:
            link.publish(topic, json.dumps({"node": config.node.id}).encode())
            deadline_s = time.monotonic() + _ANSWER_S
            while not (answers := link.wait(1)):
                if time.monotonic() > deadline_s:
                    raise LinkError("the broker does not answer a message; check its log")
        finally:
            link.close(cleanly=True)
    except ssl.SSLCertVerificationError as error:
        raise UserError(
            f"{mqtt.url}: {error.verify_message}; set mqtt.ca_file to the broker's CA, use the name on its "
            "certificate, and check the clock"
        ) from error
    except LinkError as error:
        raise UserError(f"{mqtt.url}: {error}") from error
    except OSError as error:
        raise UserError(
            f"{mqtt.url}: {error}; check mqtt.url, the network, and that the broker runs"
        ) from error
    if answers[0].refusal:
        raise UserError(
            f"{mqtt.url} refuses {topic}: {answers[0].refusal}; let this user write {config.topic_root}/#"
        )
    return f"{mqtt.url} accepts {topic}" + (
        "" if mqtt.protocol == "5" else " (MQTT 3.1.1 cannot show a refusal)"
    )


def vet(config: Config) -> None:
    """What can be tried of a configuration while another one is running."""
    check_calibration(config)
    response_corrections(config)
    load_credentials(config.mqtt)
    check_model(config)


CHECKS: dict[str, Callable[[Config], str]] = {
    "calibration": check_calibration,
    "model": check_model,
    "microphone": check_microphone,
    "disk": check_disk,
    "clock": check_clock,
    "broker": check_broker,
}
