"""Progress reporting for long operations. The engine imports it, so it needs no Django."""

from collections.abc import Callable

# Called with the amount done and the total.
type ProgressCallback = Callable[[int, int], None]


def ignore_progress(done: int, total: int) -> None:
    """The default `ProgressCallback`."""
