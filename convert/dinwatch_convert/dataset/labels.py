"""Exact psychoacoustics of a clip, moment by moment."""

from dataclasses import dataclass

import numpy as np

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert import psychoacoustics as exact


@dataclass(frozen=True)
class Labels:
    """Each array's first axis is the audio channel."""

    loudness_sone: Floats  # every 2 ms
    sharpness_acum: Floats  # every 2 ms
    channel_asper: Floats  # (100 ms step, half-Bark channel)
    channel_vacil: Floats  # (200 ms step, half-Bark channel)


def label(pressure_pa: Floats) -> Labels:
    channels = []
    for channel in pressure_pa:
        loudness = exact.loudness(channel, SAMPLE_RATE_HZ)
        channels.append(
            (
                loudness.sone,
                exact.sharpness(loudness),
                exact.roughness(channel, SAMPLE_RATE_HZ).channel_asper,
                exact.fluctuation_strength(channel, SAMPLE_RATE_HZ).channel_vacil,
            )
        )
    return Labels(*(np.array(traces, dtype=np.float32) for traces in zip(*channels, strict=True)))
