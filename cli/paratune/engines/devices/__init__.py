"""The machine's cores and GPUs."""
