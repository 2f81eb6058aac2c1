"""Differentiable renderers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viewbench.rendering.splats.api import rasterization

__all__ = ["rasterization"]


def __getattr__(name: str) -> Any:
    """Load the splat kernels only for those who ask: the other renderers share this package."""
    if name != "rasterization":
        raise AttributeError(name)
    from importlib import import_module

    return import_module("viewbench.rendering.splats.api").rasterization
