"""Compile Numba kernels, with a cache that is safe to keep."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

from viewbench.core.files import digest, file_digest

# Reordering and fusing arithmetic is what lets LLVM vectorise. NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


@cache
def _cache_folder(package: Path) -> str:
    """Numba does not notice an edit to a callee in another file, so the folder is named by all the sources."""
    sources = [file_digest(file) for file in (Path(__file__), *sorted(package.glob("*.py")))]
    return str(Path(numba.config.CACHE_DIR or user_cache_path("viewbench") / "numba") / digest(sources)[:16])


def kernel(parallel: bool = False, inline: bool = False) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        source = Path(sys.modules[function.__module__].__file__ or "")
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(source.parent)
        try:
            options = {
                "fastmath": FAST_MATH,
                "error_model": "numpy",
                "forceinline": inline,
                "no_cpython_wrapper": inline,
            }
            return numba.njit(parallel=parallel, cache=not inline, **options)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return compile_lazily


def use_threads(count: int) -> int:
    """Run parallel kernels on `count` threads, or on as many as Numba has. Returns the number in force."""
    count = min(count, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(count)
    return count
