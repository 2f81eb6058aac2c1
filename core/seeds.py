"""Random streams named by what they are for, so that no result depends on the order of the work."""

import numpy as np

from viewbench.core.files import digest


def derive_seed(*names: object) -> int:
    """A 60-bit seed that is the same in every process, unlike `hash`."""
    return int(digest(*names)[:15], 16)


def rng(*names: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*names))


def unit_hash(*names: object) -> float:
    """A number in [0, 1), uniform over names."""
    return derive_seed(*names) / 16**15
