"""paratune against its peers, and against itself at ten times the size. See docs/speed.md."""
