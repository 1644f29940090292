"""Spares fastText the lines that are plainly in the wanted language.

fastText averages the vectors of a line's words and their character n-grams, and spends its time
on finding those again for every word. Here each distinct word's sum is kept. That gives the wanted
label's probability, and above one half no other label can be on top.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from fasttext_pybind import Vector
from numpy.typing import NDArray

_END, _LABEL = "</s>", "__label__"
_CAPACITY = 200_000  # words; the table starts afresh when it is full
_MARGIN = 0.02  # for rounding, and fastText's table of sigmoids


class Shortcut(dict[str, int]):
    """From a word to its row of sums."""

    @staticmethod
    def fits(model: Any) -> bool:
        """It is for models like lid.176: a tree of labels, and no n-grams of words."""
        settings = model.f.getArgs()
        return settings.loss.name == "hs" and settings.wordNgrams == 1 and not settings.qout

    def __init__(self, model: Any) -> None:
        self._model, self._output = model, np.array(model.f.getOutputMatrix())
        labels, counts = model.get_labels(include_freq=True)
        self._paths = dict(zip(labels, _huffman_paths(counts.tolist()), strict=True))
        self._unsummed: list[str] = []
        self._sums = np.zeros((0, model.get_dimension() + 1), np.float32)  # and how many vectors

    def __missing__(self, word: str) -> int:
        self._unsummed.append(word)
        row = self[word] = len(self)
        return row

    def is_plain(self, lines: Sequence[str], label: str, threshold: float) -> NDArray[np.bool_]:
        if len(self) > _CAPACITY:
            self.clear()
            self._sums = self._sums[:0]
        words = [line.split(" ") for line in lines]
        rows = np.fromiter(map(self.__getitem__, chain.from_iterable(words)), np.int64)
        if self._unsummed:
            new, self._unsummed = self._unsummed, []
            sums = self._summed(new)
            # fastText reads these in its own way, and NaN leaves their lines to it.
            sums[[word == _END or word.startswith(_LABEL) for word in new]] = np.nan
            self._sums = np.vstack([self._sums, sums])
        starts = np.cumsum([0, *map(len, words[:-1])])
        totals = np.add.reduceat(self._sums[rows], starts) + self._summed([_END])
        nodes, signs = zip(*self._paths[label], strict=True)
        turns = totals[:, :-1] / totals[:, -1:] @ self._output[list(nodes)].T * signs
        return np.asarray(((1 + np.tanh(turns / 2)) / 2).prod(1) > max(threshold, 0.5) + _MARGIN)

    def _summed(self, words: list[str]) -> NDArray[np.float32]:
        """Through the bindings themselves, as the calls around them cost more than the work."""
        native, vector = self._model.f, Vector(self._model.get_dimension())
        view, means, counts = memoryview(vector), [], []
        for word in words:
            native.getWordVector(vector, word)
            means.append(bytes(view))
            counts.append(len(native.getSubwords(word, "replace")[1]) if word else 0)
        each = np.frombuffer(b"".join(means), np.float32).reshape(len(words), -1)
        return np.asarray(np.c_[each, np.ones(len(words))] * np.c_[counts], np.float32)


def _huffman_paths(counts: list[int]) -> list[list[tuple[int, int]]]:
    """For each label, the output rows on the way to it, and 1 or -1 for the turn at each.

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
