"""CPU time, as medians. Contenders take turns, so that the machine's moods fall on all of them."""

import statistics
import time
from collections.abc import Callable, Mapping


def medians_ms(
    contenders: Mapping[str, Callable[[], object]], rounds: int, repeats: int = 1
) -> dict[str, float]:
    times_ms: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            work()  # to fill the caches
            for _ in range(repeats):
                began_s = time.process_time()
                work()
                times_ms[name].append(1000 * (time.process_time() - began_s))
    return {name: statistics.median(values) for name, values in times_ms.items()}
