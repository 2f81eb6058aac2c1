"""Hand torch's tensors and threads to Numba kernels."""

import numba
import numpy as np
import torch
from torch import Tensor

from viewbench.core.images import Array


def arrays(*tensors: Tensor) -> list[Array]:
    """Contiguous views, so that each kernel is compiled for one layout."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def zeros(*shape: int, dtype: type = np.float32) -> Tensor:
    return torch.from_numpy(np.zeros(shape, dtype))  # NumPy asks for huge pages, which spares most page faults


def share_threads() -> int:
    """Run parallel kernels on as many threads as torch uses, if Numba has them. Returns the number in force."""
    wanted = torch.get_num_threads()
    count: int = min(wanted, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(count)
    if torch.get_num_threads() != wanted:  # the two share OpenMP, whose count Numba resets as it starts
        torch.set_num_threads(wanted)
    return count
