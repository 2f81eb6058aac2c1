"""Errors, files, images, settings and seeds. Nothing here imports torch."""
