"""Keeping NumPy's OpenBLAS off its own threads while the pool has the cores.

Once woken, those threads spin for 0.1 s, and the pool's next pass takes half as long again. Their
number belongs to the process, so it is lowered for the first caller and restored after the last.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from numpy.linalg import _umath_linalg

# The names in NumPy's wheels, and in a system's OpenBLAS.
_SPELLINGS = ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads")


@cache
def _controls() -> tuple[Callable[[], int], Callable[[int], object]]:
    """Return the functions that get and set the number. Any other BLAS is left alone."""
    library = ctypes.PyDLL(_umath_linalg.__file__)  # a lookup also searches what it links to
    for name in _SPELLINGS:
        if hasattr(library, name.format("set")):
            return getattr(library, name.format("get")), getattr(library, name.format("set"))
    return lambda: 1, lambda _: None


class _Hold:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: list[int] = []  # a thread's identity, once for each block that it is in
        self._usual = 1

    def __enter__(self) -> None:
        get_threads, set_threads = _controls()
        with self._lock:
            if not self._holders:
                self._usual = get_threads()
            self._holders.append(threading.get_ident())
            set_threads(1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders.remove(threading.get_ident())
            self._restore_if_free()

    def forget_other_threads(self) -> None:
        self._lock = threading.RLock()
        if self._holders:
            self._holders = [holder for holder in self._holders if holder == threading.get_ident()]
            self._restore_if_free()

    def _restore_if_free(self) -> None:
        if not self._holders:
            _controls()[1](self._usual)


_hold = _Hold()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_hold.forget_other_threads)


def one_blas_thread(when: bool = True) -> AbstractContextManager[None]:
    """Hold BLAS and LAPACK to the calling thread inside a `with` block, so pool tasks may use them.

    The number of threads can change their last digit. So decide `when` by the data's shape, and
    hold for all of a call: equal calls made at the same time then give equal results.
    """
    return _hold if when else nullcontext()
