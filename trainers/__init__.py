"""Training loops, losses, per-object optimisers and baselines."""
