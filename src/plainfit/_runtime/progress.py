"""A progress bar that appears only for long work, and only where someone is watching."""

import sys
import threading
import time
from typing import Any, Self

QUIET_SECONDS = 1.0


class Progress:
    """Count finished work inside a `with` block. Quick work never even imports tqdm."""

    def __init__(self, total: int | None, description: str, unit: str = "rows") -> None:
        self._options = {"total": total, "desc": description, "unit": f" {unit}"}
        self._done = 0
        self._bar: Any = None
        watched = threading.current_thread() is threading.main_thread()
        self._show_at = time.monotonic() + QUIET_SECONDS if watched else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif self._show_at is not None and time.monotonic() >= self._show_at:
            self._show_at = None
            if "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty()):
                from tqdm.auto import tqdm

                self._bar = tqdm(initial=self._done, leave=False, **self._options)
