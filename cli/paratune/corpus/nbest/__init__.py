"""N-best lists, in memory and in files."""
