"""Training the cross-domain enhancer."""
