"""Training the multi-view model: its examples, its stages and its ablations."""
