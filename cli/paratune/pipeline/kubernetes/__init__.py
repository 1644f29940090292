"""Pipelines on Kubernetes: a controller Job that creates one Job for each step."""
