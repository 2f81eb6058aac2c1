"""The CPU rasteriser for Gaussian splats: Numba kernels, and their autograd wrappers."""
