"""Beam search and sampling, with one model or an ensemble.

N is the number of unfinished sentences, and K is the beam size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from paratune.engines.batching import by_length
from paratune.engines.protocols import Runtime, Search
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.network import Network
from paratune.engines.torch.replicas import Replicas
from paratune.engines.translating import Finished
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.workspace import EngineUse


class Ensemble:
    def __init__(
        self,
        networks: Sequence[Network[Any]],
        sources: Sequence[list[int]],
        placement: TorchDevice,
        codec: Codec,
        search: Search,
    ) -> None:
        self.device, self.eos = placement.device, codec.eos
        self._networks, self._banned, self.placement = networks, codec.banned, placement
        source, real = placement.padded(sources)
        self._states = [network.encode(source, real) for network in networks]
        # An output layer is often also the float32 embeddings, so it is cast once for all steps.
        self._outputs = [[part.to(placement.dtype) for part in n.output_layer()] for n in networks]
        # Each sentence has its own limit, so its translation does not depend on its batch.
        most = codec.positions - len(codec.start)
        self.limits = [min(search.output_limit(len(ids)), most) for ids in sources]
        self._position = 0

    def step(self, previous: Tensor) -> Tensor:
        """Takes each hypothesis's last token, and returns the next one's mean log-probabilities."""
        positions = torch.full((1,), self._position, device=self.device)
        column = previous[:, None]
        members = zip(self._networks, self._states, self._outputs, strict=True)
        total, *others = (
            network.log_probabilities(network.decode(column, positions, state)[:, 0], output)
            for network, state, output in members
        )
        if others:
            for other in others:
                total += other
            total /= len(self._networks)
        for token in self._banned:
            total[:, token] = -torch.inf
        if self._position == 0:  # A line with text never gets an empty translation.
            total[:, self.eos] = -torch.inf
        self._position += 1
        if self._position >= min(self.limits):
            spent = self.placement.tensor(np.array(self.limits) <= self._position)[:, None, None]
            words = torch.arange(total.shape[1], device=self.device) != self.eos
            total.view(len(spent), -1, len(words)).masked_fill_(spent & words, -torch.inf)
        return total

    def is_watched(self) -> bool:
        """Tells whether the search should now check which sentences have ended."""
        at_the_end = self._position >= max(self.limits)
        return at_the_end or self._position % self.placement.steps_unwatched == 0

    def keep(self, hypotheses: Tensor, sentences: list[int] | None = None) -> None:
        """Keeps these hypotheses. `sentences` lists those that go on, if some may have ended."""
        rows = None
        if sentences is not None and len(sentences) < len(self.limits):
            rows = self.placement.tensor(np.array(sentences))
            self.limits = [self.limits[row] for row in sentences]
        for state in self._states:
            state.keep(hypotheses, rows)


class _Beams:
    """Holds the search's state on the device, so that the CPU need not wait for a GPU each step."""

    def __init__(self, sentences: int, ensemble: Ensemble, search: Search) -> None:
        self._eos, self._search, device = ensemble.eos, search, ensemble.device
        self.totals = torch.zeros(sentences, 1, device=device)  # (N, K); K is 1 at first
        self.prefixes = torch.zeros(sentences, 1, dtype=torch.long, device=device)  # (N * K, T)
        self.going = torch.ones(sentences, dtype=torch.bool, device=device)
        self._ended = torch.zeros(sentences, dtype=torch.long, device=device)
        self._best = torch.full((sentences,), -torch.inf, device=device)  # The best finished score.
        self._endings: list[tuple[Tensor, Tensor, Tensor]] = []

    def advance(self, logprobs: Tensor) -> Tensor:
        """Extends the hypotheses by a token, and returns the (N, K) rows that they come from."""
        width, divisor = self._search.width, self.prefixes.shape[1] ** self._search.length_penalty
        totals, rows, tokens = _extend(self.totals, logprobs, 2 * width)
        is_end = tokens == self._eos
        ending = totals.where(is_end & self.going[:, None], -torch.inf)[:, :width]
        self._endings.append((ending, rows[:, :width], self.prefixes))
        self._ended += ending.isfinite().sum(1)
        self._best = torch.maximum(self._best, ending.amax(1) / divisor)

        self.totals, alive = totals.masked_fill(is_end, -torch.inf).topk(min(width, rows.shape[1]))
        leaders = self.totals[:, 0] / divisor
        self.going &= leaders.isfinite() & ((self._ended < width) | (leaders > self._best))
        rows, tokens = rows.gather(1, alive), tokens.gather(1, alive)
        self.prefixes = torch.cat([self.prefixes[rows.flatten()], tokens.view(-1, 1)], 1)
        return rows

    def take_finished(self) -> Iterator[tuple[int, Finished]]:
        endings, self._endings = self._endings, []
        for totals, rows, prefixes in endings:
            places = totals.isfinite().nonzero(as_tuple=True)
            found = map(Finished, prefixes[rows[places], 1:].tolist(), totals[places].tolist())
            yield from zip(places[0].tolist(), found, strict=True)

    def keep(self, sentences: Tensor) -> None:
        self.prefixes = self.prefixes.view(*self.totals.shape, -1)[sentences].flatten(0, 1)
        self.totals, self.going = self.totals[sentences], self.going[sentences]
        self._ended, self._best = self._ended[sentences], self._best[sentences]


def beam_search(ensemble: Ensemble, sentences: int, search: Search) -> list[list[Finished]]:
    """Returns, for each sentence, all the hypotheses that ended within the beam."""
    finished: list[list[Finished]] = [[] for _ in range(sentences)]
    beams, active = _Beams(sentences, ensemble, search), list(range(sentences))
    while True:
        rows = beams.advance(ensemble.step(beams.prefixes[:, -1]))
        if not ensemble.is_watched():
            ensemble.keep(rows.flatten())
            continue
        for row, hypothesis in beams.take_finished():
            finished[active[row]].append(hypothesis)
        going = beams.going.nonzero()[:, 0]
        if not (left := going.tolist()):
            return finished
        active = [active[row] for row in left]
        beams.keep(going)
        ensemble.keep(rows[going].flatten(), left)


def _extend(totals: Tensor, logprobs: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the totals, parent rows and tokens of each sentence's `count` best extensions."""
    sentences, beam = totals.shape
    size = logprobs.shape[1]
    extended = logprobs.add_(totals.view(-1, 1)).view(sentences, beam * size)
    best, flat = extended.topk(min(count, beam * size))
    first_rows = torch.arange(sentences, device=totals.device)[:, None] * beam
    return best, first_rows + flat // size, flat % size


def sample(
    ensemble: Ensemble, seeds: Sequence[Sequence[int]], search: Search
) -> list[list[Finished]]:
    """Samples each sentence with its own generator, so batches and shards do not change it."""
    draws = [np.random.default_rng(seed).random(max(ensemble.limits)) for seed in seeds]
    uniform = ensemble.placement.tensor(np.array(draws))  # (N, steps)
    results, active = [Finished([], 0.0) for _ in seeds], list(range(len(seeds)))
    tokens = torch.zeros(len(seeds), dtype=torch.long, device=ensemble.device)
    unseen: list[tuple[Tensor, Tensor]] = []
    while True:
        logprobs = ensemble.step(tokens)
        tokens, uniform = _draw(logprobs, uniform[:, 0], search), uniform[:, 1:]
        unseen.append((tokens, logprobs.gather(1, tokens[:, None])[:, 0]))
        if not ensemble.is_watched():
            continue
        drawn, chances = (torch.stack(each, 1).tolist() for each in zip(*unseen, strict=True))
        unseen, going = [], []
        for row, (sentence, ids) in enumerate(zip(active, drawn, strict=True)):
            end, before = [*ids, ensemble.eos].index(ensemble.eos), results[sentence]
            logprob = sum(chances[row][: end + 1], before.logprob)
            results[sentence] = Finished(before.ids + ids[:end], logprob)
            going += [row] * (end == len(ids))
        if not going:
            return [[result] for result in results]
        rows = ensemble.placement.tensor(np.array(going))
        active, tokens, uniform = [active[row] for row in going], tokens[rows], uniform[rows]
        ensemble.keep(rows, going)


def _draw(logprobs: Tensor, uniform: Tensor, search: Search) -> Tensor:
    logits = logprobs / search.temperature
    if search.top_k and search.top_k < logits.shape[1]:
        logits = logits.masked_fill(logits < logits.topk(search.top_k).values[:, -1:], -torch.inf)
    cumulative = logits.softmax(1).cumsum(1, dtype=torch.float64)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:], right=True)[:, 0]


@dataclass(frozen=True)
class TorchSearcher:
    replicas: Replicas
    codec: Codec

    @classmethod
    def place(cls, networks: Sequence[Network[Any]], codec: Codec, runtime: Runtime) -> Self:
        return cls(Replicas.place(networks, runtime), codec)

    @property
    def use(self) -> EngineUse:
        return self.replicas.use

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]:
        def run(
            networks: Sequence[Network[Any]], placement: TorchDevice, batch: Sequence[int]
        ) -> list[list[Finished]]:
            ensemble = Ensemble(
                networks, [sources[i] for i in batch], placement, self.codec, search
            )
            limits = ensemble.limits  # They count the end of the sentence, which is forced there.
            if search.sampling:
                found = sample(ensemble, [seeds[i] for i in batch], search)
            else:
                found = beam_search(ensemble, len(batch), search)
            return [
                [each._replace(cut_off=len(each.ids) + 1 >= limit) for each in own]
                for own, limit in zip(found, limits, strict=True)
            ]

        sizes = [len(ids) * search.width for ids in sources]
        batches = by_length(sizes, self.replicas.batch_tokens)
        return self.replicas.map(run, range(len(sources)), batches)
