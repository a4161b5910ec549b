"""Times the peers, as black boxes, in their own environment. Reads a metric's name a line, prints CPU ms."""

import sys
import time

import metasona
import numpy as np
import phonometry

signal = np.load(sys.argv[1])

METRICS = {
    # Its sharpness takes one pattern at a time; leaving that out favours the peer.
    "Loudness with sharpness": lambda: metasona.time_varying_loudness(signal, 48_000),
    "Roughness": lambda: metasona.roughness_daniel_weber(signal, 48_000),
    "Tonality": lambda: metasona.tonality_aures(signal, 48_000),
    "Fluctuation strength": lambda: phonometry.fluctuation_strength(signal, 48_000),
    "Annoyance from a signal": lambda: phonometry.psychoacoustic_annoyance_from_signal(signal, 48_000),
}

for line in sys.stdin:
    began_s = time.process_time()
    METRICS[line.strip()]()
    print(1000 * (time.process_time() - began_s), flush=True)
