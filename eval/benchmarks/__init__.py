"""How each benchmark scores its methods: which files, which metrics, and what counts as one item."""
