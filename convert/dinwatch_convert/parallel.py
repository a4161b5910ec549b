"""Work spread over processes, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
from tqdm import tqdm

Result = TypeVar("Result")


def parallel_map(
    function: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], jobs: int, title: str
) -> Iterator[Result]:
    """The results in order."""
    pool = joblib.Parallel(n_jobs=max(1, min(jobs, len(arguments))), return_as="generator")
    results = pool(joblib.delayed(function)(*each) for each in arguments)
    yield from tqdm(results, title, len(arguments), disable=not arguments, mininterval=1)
