"""Arrays to learn from."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import numpy as np

from dinwatch.core.units import Floats

Tensors = Mapping[str, Any]


class Examples(NamedTuple):
    """Arrays whose first axis runs over the examples."""

    features: dict[str, Floats]
    goals: dict[str, Floats]

    def take(self, rows: np.ndarray | slice | int) -> "Examples":
        return Examples(*({name: array[rows] for name, array in part.items()} for part in self))

    @property
    def size(self) -> int:
        return len(next(iter(self.features.values())))

    def batches(self, size: int) -> Iterator["Examples"]:
        return (self.take(slice(first, first + size)) for first in range(0, self.size, size))


def joined(parts: Iterable[Examples]) -> Examples:
    """End to end, in temporary files, since a data set's spectra can be larger than memory."""
    files: dict[tuple[int, str, tuple[int, ...]], IO[bytes]] = {}
    whole = Examples({}, {})
    with ExitStack() as stack:
        for part in parts:
            for side, arrays in enumerate(part):
                for name, array in arrays.items():
                    if (key := (side, name, array.shape[1:])) not in files:
                        files[key] = stack.enter_context(tempfile.TemporaryFile())
                    files[key].write(array.astype(np.float32).tobytes())
        for (side, name, shape), file in files.items():
            whole[side][name] = np.asarray(np.memmap(file, np.float32, "c")).reshape(-1, *shape)
    return whole
