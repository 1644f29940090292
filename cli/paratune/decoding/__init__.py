"""Translation and back-translation."""
