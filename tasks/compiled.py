"""The decorator of every numba kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
REORDERED = {"reassoc", "contract", "nsz"}


def compiled(function: Kernel, **options: Any) -> Kernel:
    """Compile on first use, without the GIL, and keep the machine code for the next process."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Kernel, numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Kernel, numba.njit(function, **options))


def vectorised(function: Kernel) -> Kernel:
    """As `compiled`, but sums may be reordered so that loops use SIMD. One machine gives one answer."""
    return compiled(function, fastmath=REORDERED)


def lean(function: Kernel) -> Kernel:
    """As `vectorised`, for a kernel that allocates no array: calls then count no references."""
    return compiled(function, fastmath=REORDERED, _nrt=False)
