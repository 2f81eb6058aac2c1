"""Training, tuning and baselines for virtual try-on."""
