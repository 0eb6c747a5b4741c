"""How kernels are compiled: cached on disk, free of the GIL, and announced the first time."""

import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call.

    It cannot allocate, and so need not count references to its arrays, which can cost more than its work.
    """
    return cast(Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _notice.cached = False  # Neither the package's folder nor the user's cache can be written.
    else:
        # Numba watches only the kernel's own file, so after an upgrade it would run the old steps.
        compiled._cache._cache_file._version += _source_digest()
    return cast(Function, compiled)


class _CompileNotice(event.Listener):
    cached = True
    shown = False

    def on_start(self, started: event.Event) -> None:
        if not self.shown and started.data["dispatcher"].py_func.__module__.startswith("bayeslr"):
            self.shown = True
            later = "Later runs reuse them." if self.cached else "Set NUMBA_CACHE_DIR to keep them."
            print(f"bayeslr is compiling its kernels. {later}", file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
