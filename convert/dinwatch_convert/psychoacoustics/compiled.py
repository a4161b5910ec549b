"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Fed into recursive filters, which would otherwise decay into slow denormal numbers during silence
DENORMAL_GUARD = 1e-60


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first use and keep the machine code on disk."""
    compile_ = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
    return cast(Callable[Arguments, Result], compile_(function))
