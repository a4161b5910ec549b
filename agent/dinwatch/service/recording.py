"""Saving clips of sound: the only code on a node that stores audio."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from dinwatch.capture.opening import open_source
from dinwatch.capture.source import Captured
from dinwatch.core.channel_faults import constant_blocks
from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.reading import utc_time
from dinwatch.core.units import WINDOW_SAMPLES
from dinwatch.service.calibrations import Calibrations
from dinwatch.service.clock import SystemClock
from dinwatch.service.recorder import response_corrections

log = logging.getLogger(__name__)

_CLIP_BYTES = 2 * 4 * WINDOW_SAMPLES
_RESERVE_BYTES = 100_000_000
_SOURCE_S = 600  # clips this close together are taken to be of one source


def record(config: Config, folder: Path, count: int, every: int) -> Iterator[Path]:
    """Listens for `count` times `every` windows at most, and yields each clip that it has saved."""
    calibrations, corrections, clock = Calibrations(config), response_corrections(config), SystemClock(True)
    calibrations.in_use(config.audio.channels or [1])
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if (free := shutil.disk_usage(folder).free) < (needed := count * _CLIP_BYTES + _RESERVE_BYTES):
        raise UserError(
            f"{count} clips need {needed // 10**6} MB in {folder}, which has {free // 10**6}; ask for fewer"
        )
    with closing(open_source(config.audio, hurry=True)) as source:
        heard = 0
        while not source.finished and heard <= (count - 1) * every:
            for captured in source.read(1):
                heard += 1
                if (heard - 1) % every or heard > count * every or not _is_whole(captured):
                    continue
                samples, start_s = captured.window.samples, clock.unix_s(captured.start_monotonic_s)
                if corrections:
                    centred = samples - samples.mean(axis=1, keepdims=True)
                    samples = np.stack(
                        [corrections[c % len(corrections)](x, None) for c, x in enumerate(centred)]
                    )
                note = ClipNote(
                    full_scale_db=[channel.full_scale_db for channel in calibrations.in_use(captured.inputs)],
                    source=f"{config.node.id}-{utc_time(start_s // _SOURCE_S * _SOURCE_S):%Y%m%dT%H%MZ}",
                    start=utc_time(start_s),
                )
                path = folder / f"{config.node.id}-{note.start:%Y%m%dT%H%M%S}Z.wav"
                if path.exists():
                    raise UserError(f"{path} exists already; check the clock, or choose another --out folder")
                write_clip(path, samples, note)
                yield path
            if source.state in ("missing", "hung"):
                raise UserError(f"{source.detail}; if the daemon is using the card, stop it first")


def _is_whole(captured: Captured) -> bool:
    window = captured.window
    faults = {
        "sound was lost": "gap" in window.flags,
        "it is short": "short_window" in window.flags,
        "it clips": bool(window.clipped_channels),
        "it is silent": bool(constant_blocks(window.samples).all()),
    }
    if fault := next((name for name, holds in faults.items() if holds), None):
        log.warning("left out a clip: %s", fault)
    return fault is None
