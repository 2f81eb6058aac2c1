"""Neural fields with and without a prior. docs/fields.md describes this interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viewbench.trainers.fields.prior import Prior
    from viewbench.trainers.fields.settings import Method
    from viewbench.trainers.fields.training import train_prior

__all__ = ["Method", "Prior", "train_prior"]
_HOMES = {"Method": "settings", "Prior": "prior", "train_prior": "training"}


def __getattr__(name: str) -> Any:
    """Reading the settings must not load torch."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
