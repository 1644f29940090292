"""Hugging Face models: their tokenisers, and their networks for the torch engine."""
