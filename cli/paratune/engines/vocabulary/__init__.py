"""Turns text into a model's ids and back."""
