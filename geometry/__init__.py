"""Cameras, rays, meshes and spherical harmonics."""
