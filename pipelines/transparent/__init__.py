"""The benchmark of nested transparent objects."""
