"""Runs in PyTorch3D's own environment: prints its Chamfer distance of two point files, and the seconds that it took."""

import sys
import time

import numpy as np
import torch
from pytorch3d.loss import chamfer_distance

first, second = (torch.from_numpy(np.load(path)).float()[None] for path in sys.argv[1:])
start = time.perf_counter()
print(chamfer_distance(first, second)[0].item(), time.perf_counter() - start)
