"""Wonder3D's multi-view diffusion model, at any size: its network, its labels, and its checkpoints."""
