"""A test file against its reference, as one row."""

from pathlib import Path
from typing import Any

import numpy as np
import soxr

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.errors import UserError
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch.core.windows import chosen_inputs
from dinwatch_convert.quality.peaq.variables import peaq

_LONGEST_S = 1200
_UNBALANCED_DB = 3


def compare(
    reference_path: Path, test_path: Path, aligning: bool = True, inputs: list[int] | None = None
) -> dict[str, Any]:
    """`inputs` choose among the channels of a file that has more than two. Mono stands for both channels."""
    reference, test = (_read(path, inputs) for path in (reference_path, test_path))
    count = max(len(reference), len(test))
    reference, test = (np.broadcast_to(signal, (count, signal.shape[1])) for signal in (reference, test))
    found = {}
    try:
        if aligning:
            from dinwatch_convert.quality.alignment import align

            found = align(reference, test)._asdict()
            reference, test = found.pop("reference"), found.pop("test")
        length = min(reference.shape[1], test.shape[1])
        whole, channels = peaq(reference[:, :length], test[:, :length])
    except UserError as error:
        raise UserError(f"{reference_path} and {test_path}: {error}") from error
    conditions = {
        "no_bandwidth": any(channel and not channel["BandwidthRefB"] for channel in channels),
        # PEAQ was not made for missing sound, and gives a dead channel about -1.5.
        "unbalanced": abs(found.get("balance_db", 0)) > _UNBALANCED_DB,
    }
    return {
        "reference": str(reference_path),
        "test": str(test_path),
        **whole,
        "worst_channel_ODG": min(channel["ODG"] for channel in channels if channel),
        "duration_s": round(length / SAMPLE_RATE_HZ, 3),
        **{name: round(value, 3) for name, value in found.items()},
        "flags": [flag for flag, holds in conditions.items() if holds],
        "channels": channels,
    }


def _read(path: Path, inputs: list[int] | None) -> Floats:
    with AudioFile(path) as audio:
        if audio.frame_count > _LONGEST_S * audio.rate_hz:
            raise UserError(f"{path} is over {_LONGEST_S // 60} minutes long; compare it in pieces")
        columns = np.subtract(chosen_inputs(audio, inputs if audio.channel_count > 2 else None), 1)
        blocks = [block.T[columns] for block in audio.blocks()]
        if not any(np.ptp(block, axis=1).any() for block in blocks):
            raise UserError(f"{path} is silent")
        signal = np.concatenate(blocks, axis=1)
        if audio.rate_hz != SAMPLE_RATE_HZ:
            signal = soxr.resample(signal.T, audio.rate_hz, SAMPLE_RATE_HZ).T
    return np.ascontiguousarray(signal)
