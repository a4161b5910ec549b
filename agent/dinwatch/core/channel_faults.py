"""Which channels of a window can be believed."""

import numpy as np

from dinwatch.core.levels import ChannelLevels
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, level_db

_BLOCK_SAMPLES = SAMPLE_RATE_HZ // 8
_CONSTANT = 1e-6  # of full scale, peak to peak; resampling leaves a constant a little uneven
_APART_DB = 35  # two microphones on one node never differ by this for a whole second
_APART_AT_FLOOR_DB = 15  # enough, if the lower one gives no more than its own noise
_AT_FLOOR_DB = 3
_IMPOSSIBLE_DB = 10  # below the stated noise floor: no working microphone is that quiet


def constant_blocks(samples: Floats) -> np.ndarray:
    """For each channel and eighth of a second, whether the samples stand still."""
    count = samples.shape[1] // _BLOCK_SAMPLES
    blocks = samples[:, : count * _BLOCK_SAMPLES].reshape(len(samples), count, _BLOCK_SAMPLES)
    constant = np.ptp(blocks[..., :64], axis=2) <= _CONSTANT  # nearly always enough to rule it out
    constant[constant] = np.ptp(blocks[constant], axis=1) <= _CONSTANT
    return np.asarray(constant)


def usable_channels(samples: Floats, levels: list[ChannelLevels], noise_floor_db: float | None) -> list[int]:
    """Both, the one that is alive, or none."""
    constant = constant_blocks(samples)
    lowest_db = max(0, (noise_floor_db or 0) - _IMPOSSIBLE_DB)
    alive = [c for c, channel in enumerate(levels) if not constant[c].all() and channel.laeq_db > lowest_db]
    if len(alive) < 2:
        return alive
    seconds_db = np.array([level_db(channel.seconds_pa2) for channel in levels])
    apart_db = np.maximum(seconds_db[::-1], 0) - np.maximum(seconds_db, 0)
    at_floor = seconds_db < (noise_floor_db or 0) + _AT_FLOOR_DB
    # Sticking comes first, because the jump to a stuck value is loud enough to make the good
    # channel look faint.
    stuck = (constant & ~constant[::-1]).sum(axis=1) >= 2
    faint = ((apart_db > _APART_DB) | (at_floor & (apart_db > _APART_AT_FLOOR_DB))).any(axis=1)
    dead = stuck if stuck.any() else faint
    return [int(np.argmin(dead))] if dead.sum() == 1 else alive
