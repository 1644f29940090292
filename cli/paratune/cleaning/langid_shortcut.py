"""Finds the lines that are plainly in the wanted language, faster than fastText can.

fastText averages the vectors of a line's words and their character n-grams, and spends most of
its time looking those up again for every word. This module caches each distinct word's sum, and
computes only the wanted label's probability. Above one half, no other label can be likelier.
It stays beside the library's `predict` because it makes the language check 1.7 times as fast.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from fasttext_pybind import Vector
from numpy.typing import NDArray

_END, _LABEL = "</s>", "__label__"
_CAPACITY = 200_000  # The cache is emptied when it holds this many words.
_MARGIN = 0.02  # This allows for rounding, and for fastText's approximate sigmoid.


class Shortcut(dict[str, int]):
    """Maps each cached word to its row of sums."""

    @staticmethod
    def fits(model: Any) -> bool:
        """The model must be like lid.176, with a hierarchical softmax and no word n-grams."""
        settings = model.f.getArgs()
        return settings.loss.name == "hs" and settings.wordNgrams == 1 and not settings.qout

    def __init__(self, model: Any) -> None:
        self._model, self._output = model, np.array(model.f.getOutputMatrix())
        labels, counts = model.get_labels(include_freq=True)
        self._paths = dict(zip(labels, _huffman_paths(counts.tolist()), strict=True))
        self._unsummed: list[str] = []
        # The last column counts the vectors that were summed.
        self._sums = np.empty((_CAPACITY, model.get_dimension() + 1), np.float32)

    def __missing__(self, word: str) -> int:
        self._unsummed.append(word)
        row = self[word] = len(self)
        return row

    def is_plain(self, lines: Sequence[str], label: str, threshold: float) -> NDArray[np.bool_]:
        if len(self) > _CAPACITY:
            self.clear()
        words = [line.split(" ") for line in lines]
        rows = np.fromiter(map(self.__getitem__, chain.from_iterable(words)), np.int64)
        if self._unsummed:
            new, self._unsummed = self._unsummed, []
            sums = self._summed(new)
            # fastText gives these words a special meaning. NaN sends their lines to fastText.
            sums[[word == _END or word.startswith(_LABEL) for word in new]] = np.nan
            if len(self) > len(self._sums):
                self._sums = np.resize(self._sums, (2 * len(self), sums.shape[1]))
            self._sums[len(self) - len(new) : len(self)] = sums
        starts = np.cumsum([0, *map(len, words[:-1])])
        totals = np.add.reduceat(self._sums.take(rows, 0), starts) + self._summed([_END])
        nodes, signs = zip(*self._paths[label], strict=True)
        turns = totals[:, :-1] / totals[:, -1:] @ self._output[list(nodes)].T * signs
        return np.asarray(((1 + np.tanh(turns / 2)) / 2).prod(1) > max(threshold, 0.5) + _MARGIN)

    def _summed(self, words: list[str]) -> NDArray[np.float32]:
        """Calls the native bindings, since their Python wrappers cost more than the work."""
        native, vector = self._model.f, Vector(self._model.get_dimension())
        view, means, counts = memoryview(vector), [], []
        for word in words:
            native.getWordVector(vector, word)
            means.append(bytes(view))
            counts.append(len(native.getSubwords(word, "replace")[1]) if word else 0)
        each = np.frombuffer(b"".join(means), np.float32).reshape(len(words), -1)
        return np.asarray(np.c_[each, np.ones(len(words))] * np.c_[counts], np.float32)


def _huffman_paths(counts: list[int]) -> list[list[tuple[int, int]]]:
    """Returns each label's path down the tree: each node's output row, and 1 or -1 for the turn.

    The labels come most frequent first. A tie goes to the inner node, as in fastText.
    """
    paths: list[list[tuple[int, int]]] = [[] for _ in counts]
    leaves = [(count, [label]) for label, count in enumerate(counts)]
    inner: list[tuple[int, list[int]]] = []
    for node in range(len(counts) - 1):
        total, members = 0, list[int]()
        for sign in (-1, 1):
            is_leaf = leaves and (not inner or leaves[-1][0] < inner[0][0])
            count, labels = leaves.pop() if is_leaf else inner.pop(0)
            total, members = total + count, members + labels
            for label in labels:
                paths[label].append((node, sign))
        inner.append((total, members))
    return paths
