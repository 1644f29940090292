"""Vocabularies, training and fine-tuning."""
