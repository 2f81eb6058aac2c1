"""Images and shapes as signals: values in [-1, 1] at points of the square or cube from -1 to 1."""
