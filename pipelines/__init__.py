"""The command line, the DVC stages and MLflow tracking."""
