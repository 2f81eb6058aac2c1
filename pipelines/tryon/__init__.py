"""The settings of the try-on benchmark, beside its dvc.yaml."""
