"""Scheduled re-evaluation: a history of a model's scores, and a gate against a baseline."""
