"""NU-NeRF's networks."""
