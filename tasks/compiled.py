"""The decorator of every numba kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
LEAN: Any = {"fastmath": {"contract"}, "_nrt": False}


def compiled(function: Kernel, **options: Any) -> Kernel:
    """Compile on first use, without the GIL, and keep the machine code for the next process."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Kernel, numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Kernel, numba.njit(function, **options))


def vectorised(function: Kernel) -> Kernel:
    """As `compiled`, but sums may be reordered so that loops use SIMD.

    Only for a kernel that no other calls: a callee's sums come out in one order when it is freshly
    compiled, and in another when it is loaded from the cache.
    """
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})


def lean(function: Kernel) -> Kernel:
    """As `compiled`, for a kernel that allocates no array: calls then count no references."""
    return compiled(function, **LEAN)
