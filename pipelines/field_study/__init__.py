"""The neural fields benchmark. Its DVC pipeline is pipelines/fields/dvc.yaml."""
