"""NU-NeRF: the outer surface of a transparent object, and then what lies inside it."""
