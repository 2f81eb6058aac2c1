"""The mesher of Wonder3D++: a first mesh, a coarse fit, a texture, and rounds of refinement."""
