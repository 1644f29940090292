"""Corpus filters: rules, language identification and contrastive data selection."""
