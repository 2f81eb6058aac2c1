"""Nested transparent objects, with their true meshes."""
