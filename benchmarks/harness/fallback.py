"""Running on the NumPy kernels for a while, in a process that has loaded the compiled ones."""

import contextlib
import gc
import pkgutil
from importlib import import_module

import pytest

from plainfit import _kernels
from plainfit._base.estimator import Estimator
from plainfit._kernels import fallback


@contextlib.contextmanager
def on_fallback():
    """Put each twin in its kernel's place. Child processes use the fallback too."""
    try:
        with pytest.MonkeyPatch.context() as patch:
            for module in pkgutil.iter_modules(fallback.__path__):
                if module.name in _kernels.__all__:
                    _swap(patch, module.name)
            patch.setenv("PLAINFIT_BACKEND", "numpy")
            _forget_backend()
            yield
    finally:
        _forget_backend()


def _swap(patch, name):
    try:
        native = getattr(_kernels, name)
    except ImportError:  # nothing can be using a kernel that is not built
        return
    for attribute, twin in vars(import_module(f"{fallback.__name__}.{name}")).items():
        if not attribute.startswith("_") and hasattr(native, attribute):
            patch.setattr(native, attribute, twin)


def _forget_backend():
    _kernels.backend.cache_clear()
    # A model caches its weights in the layout of the backend that last used them.
    for thing in gc.get_objects():
        if issubclass(type(thing), Estimator):
            thing._cache.clear()
