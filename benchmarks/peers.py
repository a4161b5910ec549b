"""Times the peers, as black boxes, in their own environment. Reads a metric's name a line, prints CPU ms."""

import sys
import time

import metasona
import numpy as np
import phonometry

signal = np.load(sys.argv[1])


def loudness_and_sharpness() -> object:
    loudness = metasona.time_varying_loudness(signal, 48_000)
    return metasona.sharpness_din45692(loudness.specific_loudness_sone_per_bark)


METRICS = {
    "Loudness with sharpness": loudness_and_sharpness,
    "Roughness": lambda: metasona.roughness_daniel_weber(signal, 48_000),
    "Tonality": lambda: metasona.tonality_aures(signal, 48_000),
    "Fluctuation strength": lambda: phonometry.fluctuation_strength(signal, 48_000),
    "Annoyance from a signal": lambda: phonometry.psychoacoustic_annoyance_from_signal(signal, 48_000),
}

for line in sys.stdin:
    began_s = time.process_time()
    METRICS[line.strip()]()
    print(1000 * (time.process_time() - began_s), flush=True)
