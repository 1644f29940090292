"""The one text reader, and the corpora, test sets and n-best lists built on it."""
