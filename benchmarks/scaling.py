"""A small input and a large one: the CPU time for each unit of the large, against that of the small"""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure, street_pa
from benchmarks.timing import medians_ms, usage
from dinwatch.delivery.store import Store
from dinwatch_convert import psychoacoustics as exact
from dinwatch_convert.listening.simulated_jury import simulated_ratings
from tests.rig import sound
from tests.rig.common import DINWATCH
from tests.rig.node import fill, write_config
from tests.rig.readings import reading

_STREETS_PA = [street_pa(seed) for seed in range(900, 906)]
_CALIBRATED = ("--full-scale-db", 120, "--jobs", 1)
_LINEAR = 1.3  # leaves room for caches, and for the machine's moods


def _long_file(folder: Path, seconds: int, name: str = "a.wav", lead: int = 0) -> Path:
    """Its level never repeats, so it has only one alignment."""
    gains = np.random.default_rng(1).uniform(0.3, 1, seconds // 8)
    parts = [_STREETS_PA[n % 6] * np.float32(gain) for n, gain in enumerate(gains)]
    return sound.write(folder / name, np.pad(np.hstack(parts), ((0, 0), (lead, 0))))


def _clips(folder: Path, count: int) -> Path:
    (clips := folder / "clips").mkdir()
    for number in range(count):
        sound.write(clips / f"{number}.wav", _STREETS_PA[number % 6][:1] * (0.2 + number / count))
    return clips


def _table(path: Path, header: str, rows: object) -> Path:
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def _fleet(folder: Path, nodes: int) -> Path:
    defaults = "defaults: {calibration: {full_scale_db: 120}, mqtt: {url: 'mqtts://localhost'}}\nnodes:\n"
    (folder / "fleet.yaml").write_text(defaults + "".join(f"  n{number}:\n" for number in range(nodes)))
    return folder / "fleet.yaml"


def _outbox(folder: Path, count: int) -> list[object]:
    (folder / "state").mkdir()
    with closing(Store(folder / "state", 10**9)) as store:
        fill(store, count)
    return ["export", "--config", write_config(folder, "mqtt://127.0.0.1:1")]


def _readings(folder: Path, count: int) -> list[object]:
    (path := folder / "r.jsonl").write_text(
        "".join(json.dumps(reading(n + 1, 1.8e9 + 8 * n)) + "\n" for n in range(count))
    )
    return ["report", path, "--timezone", "UTC", "--format", "csv"]


def _seats(folder: Path, count: int) -> list[object]:
    _clips(folder, 6)
    for number in range(count):
        (folder / f"{number}.wav").hardlink_to(folder / "clips" / f"{number % 6}.wav")
    rows = ((n % 2, n // 20, n // 2 % 10, f"{n}.wav") for n in range(count))
    return [
        "cabin-map",
        _table(folder / "s.csv", "condition,row,seat,file", rows),
        "--out",
        folder / "m.png",
        *_CALIBRATED,
    ]


def _random_table(folder: Path, count: int, header: str) -> Path:
    """The first column follows the second, and the last is one of ten groups."""
    values = np.random.default_rng(count).uniform(1, 3, (count, header.count(",") + 1))
    values[:, 0] += values[:, 1] ** 2
    return _table(folder / "t.csv", header, ([*row[:-1], f"g{n % 10}"] for n, row in enumerate(values)))


def _scores(folder: Path, count: int) -> list[object]:
    from dinwatch_convert.quality.peaq.grade import VARIABLES

    table = _random_table(folder, count, f"score,{','.join(VARIABLES)},test,reference")
    return ["quality", "fit", table, "--out", folder / "m.json", "--jobs", 1]


def _jury(folder: Path, count: int) -> list[object]:
    return [
        _clips(folder, count),
        _table(folder / "j.csv", "clip,annoyance", ((n, 9 * n / count) for n in range(count))),
    ]


# What is counted, the two sizes, and the arguments for a size
_COMMANDS: dict[str, tuple[str, int, int, Callable[[Path, int], list[object]]]] = {
    "analyze": ("s", 8, 3600, lambda f, n: ["analyze", _long_file(f, n), *_CALIBRATED]),
    "psychoacoustics": ("s", 8, 320, lambda f, n: ["psychoacoustics", _long_file(f, n), *_CALIBRATED]),
    "export": ("readings", 100, 108_000, _outbox),
    "report": ("readings", 100, 756_000, _readings),
    "fleet render": ("nodes", 10, 10_000, lambda f, n: ["fleet", "render", _fleet(f, n), "--out", f / "out"]),
    "fleet credentials": ("nodes", 10, 10_000, lambda f, n: ["fleet", "credentials", _fleet(f, n)]),
    "ratings": (
        "clips",
        10,
        2000,
        lambda f, n: [
            "ratings",
            _table(
                f / "r.csv",
                "listener,clip,rating",
                simulated_ratings({str(c): c % 10 for c in range(n)}, 40, 4, 0),
            ),
        ],
    ),
    "stimuli": (
        "clips",
        12,
        1200,
        lambda f, n: ["stimuli", _clips(f, n), "--count", n // 6, "--out", f / "o", *_CALIBRATED],
    ),
    "dataset": (
        "clips",
        2,
        40,
        lambda f, n: ["dataset", _clips(f, 3), "--clips", n, "--out", f / "d", "--jobs", 1],
    ),
    "evaluate": ("clips", 1, 20, lambda f, n: ["evaluate", _clips(f, n), "--jobs", 1]),
    "evaluate --jury": (
        "clips",
        10,
        2000,
        lambda f, n: ["evaluate", (j := _jury(f, n))[0], "--jury", j[1], *_CALIBRATED],
    ),
    "evaluate --feature-study": (
        "rows",
        30,
        3000,
        lambda f, n: [
            "evaluate",
            "--feature-study",
            "--jobs",
            1,
            "--ratings",
            _random_table(f, n, "annoyance,n5,s,t,fs,r,site"),
        ],
    ),
    "cabin-map": ("seats", 10, 1700, _seats),
    "quality compare": (
        "s",
        8,
        600,
        lambda f, n: ["quality", "compare", _long_file(f, n), _long_file(f, n, "b.wav", 999)],
    ),
    "quality score": ("s", 8, 600, lambda f, n: ["quality", "score", _long_file(f, n)]),
    "quality fit": ("items", 20, 1000, _scores),
}


def measure(folder: Path) -> Iterator[Figure]:
    for name, (unit, *sizes, arguments) in _COMMANDS.items():
        used = []
        for size in sizes:
            (own := folder / f"{name} {size}").mkdir()
            used.append(usage([*DINWATCH, *arguments(own, size)]))
        runs = "; ".join(
            f"{n:,} {unit} {u.cpu_s:.1f} s, {u.peak_megabytes:.0f} MB"
            for n, u in zip(sizes, used, strict=True)
        )
        yield Figure(
            f"`{name}`: {runs}", used[1].cpu_s / used[0].cpu_s * sizes[0] / sizes[1], at_most=_LINEAR
        )
    signals = {
        seconds: np.hstack(_STREETS_PA * 2)[0, : seconds * sound.RATE].astype(float) for seconds in (8, 80)
    }
    for function in (
        exact.loudness,
        exact.stationary_loudness,
        exact.roughness,
        exact.fluctuation_strength,
        exact.tonality,
    ):
        ms = medians_ms(
            {n: lambda s=signal, f=function: f(s, sound.RATE) for n, signal in signals.items()}, 1
        )
        yield Figure(
            f"`{function.__name__}`: 8 s {ms[8]:.0f} ms; 80 s {ms[80]:.0f} ms",
            ms[80] / ms[8] / 10,
            at_most=_LINEAR,
        )
