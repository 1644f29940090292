"""Keeps placeholders and markup safe from a model that was not trained for them."""
