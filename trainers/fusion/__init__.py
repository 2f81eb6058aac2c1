"""From six views to a mesh."""
