"""Compile Numba kernels, with a cache that is safe to keep."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

from viewbench.core.files import digest, file_digest

# LLVM may not reorder arithmetic: a kernel would then round in one way when fresh, and in another from the cache.
FAST_MATH = {"contract", "nsz"}
SHARED = ("rendering/splats/lanes.py", "geometry/harmonics.py")  # compiled into the kernels of other folders


@cache
def _cache_folder(package: Path) -> str | None:
    """Numba does not notice an edit to a callee in another file, so the folder is named by all the sources.

    None if it cannot be written to: each process then compiles for itself.
    """
    root = Path(__file__).parent.parent
    files = [Path(__file__), *(root / name for name in SHARED), *sorted(package.glob("*.py"))]
    sources = [file_digest(file) for file in files]
    folder = Path(numba.config.CACHE_DIR or user_cache_path("viewbench") / "numba") / digest(sources)[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else None


def kernel(parallel: bool = False, inline: bool = False) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        source = Path(sys.modules[function.__module__].__file__ or "")
        folder = _cache_folder(source.parent)
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            options = {
                "fastmath": FAST_MATH,
                "error_model": "numpy",
                "forceinline": inline,
                "no_cpython_wrapper": inline,
            }
            return numba.njit(parallel=parallel, cache=bool(folder) and not inline, **options)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return compile_lazily
