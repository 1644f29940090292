"""Saves a network work: batches of similar lengths, and a tree of the targets' shared prefixes."""

from collections.abc import Iterator, Sequence


def by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Yields batches of indices into `lengths`, with the longest sentences first.

    Padding counts towards `max_tokens`, but a batch always holds at least one sentence.
    """
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start = 0
    while start < len(order):
        size = max(1, max_tokens // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


class PrefixTree:
    """A node is a prefix. Nodes are numbered depth first, so a subtree is a range of numbers."""

    def __init__(self, targets: Sequence[list[int]]) -> None:
        self.previous: list[int] = []  # Each node's last token. The root has none, and holds 0.
        self.depths: list[int] = []
        self.last_descendants: list[int] = []
        # For each target, these are the nodes that predict its tokens.
        self.paths: list[list[int]] = [[] for _ in targets]
        path: list[int] = []
        earlier: Sequence[int] = ()
        for index in sorted(range(len(targets)), key=lambda i: targets[i]):
            target = targets[index]
            limit = min(len(earlier), len(target)) - 1
            shared = next((d for d in range(limit) if earlier[d] != target[d]), limit) + 1
            path = self._close(path, shared)
            for depth in range(shared, len(target)):
                path.append(len(self.depths))
                self.previous.append(target[depth - 1] if depth else 0)
                self.depths.append(depth)
                self.last_descendants.append(0)
            self.paths[index], earlier = path, target
        self._close(path, 0)

    def __len__(self) -> int:
        return len(self.depths)

    def _close(self, path: list[int], kept: int) -> list[int]:
        for node in path[kept:]:
            self.last_descendants[node] = len(self.depths) - 1
        return path[:kept]
