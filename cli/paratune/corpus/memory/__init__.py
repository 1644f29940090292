"""Translation memories: the approved translations that `--memory` reuses."""
