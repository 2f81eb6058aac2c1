"""Networks, and the diffusion core."""
