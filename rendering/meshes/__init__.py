"""A differentiable renderer of triangle meshes. Channels come first: vertices are 3 x N, and faces 3 x F."""
