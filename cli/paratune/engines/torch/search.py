"""Beam search and sampling over a batch. N is the unfinished sentences, K the beam."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from paratune.engines.protocols import Search
from paratune.engines.torch.ensemble import Ensemble
from paratune.engines.translating import Finished


def beam_search(ensemble: Ensemble, sentences: int, search: Search) -> list[list[Finished]]:
    """For each sentence, all the hypotheses that ended within the beam."""
    width, device = search.width, ensemble.device
    finished: list[list[Finished]] = [[] for _ in range(sentences)]
    best = [-np.inf] * sentences
    active = list(range(sentences))
    totals = torch.zeros(sentences, 1, device=device)  # (N, K); K is 1 before the first token
    prefixes = torch.zeros(sentences, 1, dtype=torch.long, device=device)  # (N * K, 1 + length)
    while True:
        totals_after, rows, tokens = _extend(totals, ensemble.step(prefixes[:, -1]), 2 * width)
        ending = (tokens[:, :width] == ensemble.eos) & totals_after[:, :width].isfinite()
        for row, ids, logprob in zip(
            ending.nonzero()[:, 0].tolist(),
            prefixes[rows[:, :width][ending], 1:].tolist(),
            totals_after[:, :width][ending].tolist(),
            strict=True,
        ):
            finished[active[row]].append(hypothesis := Finished(ids, logprob))
            best[active[row]] = max(best[active[row]], hypothesis.score(search.length_penalty))

        totals_after.masked_fill_(tokens == ensemble.eos, -torch.inf)
        totals, alive = totals_after.topk(min(width, tokens.shape[1]))
        leaders = (totals[:, 0] / prefixes.shape[1] ** search.length_penalty).tolist()
        going = [
            row
            for row, (sentence, leader) in enumerate(zip(active, leaders, strict=True))
            if leader > -np.inf and (len(finished[sentence]) < width or leader > best[sentence])
        ]
        if not going:
            return finished
        active, totals = [active[row] for row in going], totals[going]
        rows, tokens = rows.gather(1, alive)[going].flatten(), tokens.gather(1, alive)[going]
        prefixes = torch.cat([prefixes[rows], tokens.view(-1, 1)], 1)
        ensemble.keep(rows, going)


def _extend(totals: Tensor, logprobs: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's `count` best extensions: their totals, the rows they extend, their tokens."""
    sentences, beam = totals.shape
    size = logprobs.shape[1]
    extended = logprobs.add_(totals.view(-1, 1)).view(sentences, beam * size)
    best, flat = extended.topk(min(count, beam * size))
    first_rows = torch.arange(sentences, device=totals.device)[:, None] * beam
    return best, first_rows + flat // size, flat % size


def sample(
    ensemble: Ensemble, seeds: Sequence[Sequence[int]], search: Search
) -> list[list[Finished]]:
    """One draw a sentence, each from its own generator, so batches and shards don't matter."""
    generators = [np.random.default_rng(seed) for seed in seeds]
    results = [Finished([], 0.0) for _ in seeds]
    active = list(range(len(seeds)))
    tokens = torch.zeros(len(seeds), dtype=torch.long, device=ensemble.device)
    while True:
        logprobs = ensemble.step(tokens)
        draws = torch.tensor([generators[s].random() for s in active], dtype=torch.float64)
        tokens = _draw(logprobs, draws.to(ensemble.device), search)
        chosen = logprobs.gather(1, tokens[:, None])[:, 0].tolist()
        going = []
        for row, (sentence, token) in enumerate(zip(active, tokens.tolist(), strict=True)):
            ids, logprob = results[sentence]
            results[sentence] = Finished(ids, logprob + chosen[row])
            if token != ensemble.eos:
                ids.append(token)
                going.append(row)
        if not going:
            return [[result] for result in results]
        active, tokens = [active[row] for row in going], tokens[going]
        ensemble.keep(torch.tensor(going, device=ensemble.device), going)


def _draw(logprobs: Tensor, uniform: Tensor, search: Search) -> Tensor:
    logits = logprobs / search.temperature
    if search.top_k and search.top_k < logits.shape[1]:
        logits = logits.masked_fill(logits < logits.topk(search.top_k).values[:, -1:], -torch.inf)
    cumulative = logits.softmax(1).cumsum(1, dtype=torch.float64)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:], right=True)[:, 0]
