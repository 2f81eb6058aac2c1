"""Metrics of pictures, and of their uncertainty maps."""
