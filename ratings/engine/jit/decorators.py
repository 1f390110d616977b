"""Numba decorators with the engine's options, and a disk cache whose failures are not fatal."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, cast

import numba

# `_nrt` is private, so pyproject.toml pins Numba's minor version. It turns off reference counting,
# with which the all-pairs search takes 1.9 times as long. Without it, code cannot allocate arrays.
_KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy"}
# Numba's cache detects a change to a function's own file, but not to the modules that it imports.
_ENGINE_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCE_HASH = zlib.crc32(b"".join(path.read_bytes() for path in _ENGINE_FILES))

logger = logging.getLogger(__name__)


def jit_cached[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for calls from Python. It releases the GIL and is cached on disk.

    Run it in plain threads: Numba's own `parallel` layer is not fork-safe, and gunicorn forks.
    """
    return _compile_with_cache(function, error_model="numpy")


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_cached`, for a hot loop that allocates no arrays."""
    return _compile_with_cache(function, **_KERNEL_OPTIONS)


def jit_inline[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile `function` into the kernels that call it. Python cannot call the result."""
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, **options, **_KERNEL_OPTIONS))


def jit_approximate[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_inline`, with fused multiply-adds, so the last bit depends on the processor."""
    return jit_inline(function, fastmath={"contract"})


def _compile_with_cache[F: Callable[..., Any]](function: F, **options: Any) -> F:
    function.__qualname__ += f"_{_SOURCE_HASH:x}"  # Cache files are named after it.
    uncached = numba.njit(function, nogil=True, **options)
    try:
        dispatcher = numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:
        _warn_cache_unusable("no cache directory is writable")
        return cast(F, uncached)

    @wraps(dispatcher, updated=())
    def call_compiled(*arguments: Any) -> Any:
        nonlocal dispatcher
        try:
            return dispatcher(*arguments)
        except MemoryError:
            raise
        # The cache is read and written before the function runs. A corrupt file can raise anything.
        except Exception as error:
            failed_dispatcher, dispatcher = dispatcher, uncached
            result = uncached(*arguments)
            _warn_cache_unusable(getattr(error, "strerror", None) or "a cache file is corrupt")
            with suppress(OSError):
                failed_dispatcher.recompile()  # Discards its cache index.
            return result

    return cast(F, call_compiled)


@cache
def _warn_cache_unusable(reason: str) -> None:
    logger.warning(
        "Cannot use the cache of compiled code (%s), so startup is slow. "
        "If this recurs, set NUMBA_CACHE_DIR to a writable directory with free space.",
        reason,
    )
