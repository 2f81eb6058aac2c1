"""A reproducible training and evaluation benchmark suite for 3D vision."""
