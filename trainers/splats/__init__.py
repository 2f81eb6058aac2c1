"""3D Gaussian Splatting, and the methods that give its splats an uncertainty."""
