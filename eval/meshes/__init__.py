"""Metrics of meshes. Nothing here imports torch."""
