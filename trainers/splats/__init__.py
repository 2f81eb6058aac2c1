"""3D Gaussian Splatting, and Stochastic Gaussian Splatting on top of it."""
