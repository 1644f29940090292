"""Checks and times decoding and rescoring with Transformer-big, beside CTranslate2 alone.

The model has random weights and never ends a sentence. Every translation therefore runs to its
length limit, and both sides do the same work whichever words they choose.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import ctranslate2
import numpy as np
import sentencepiece
import torch

from paratune.engines.batching import PrefixTree
from paratune.engines.kinds.marian import MarianKind
from paratune.engines.loading import open_codec, open_scorer, open_translator
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.marian_format.folder import VOCABULARY
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.engines.torch.transformer import Transformer
from paratune.engines.vocabulary.subwords import EOS, UNK
from paratune.storage.workspace import EngineUse
from paratune.training.settings import PRESETS

Pairs = Sequence[tuple[str, str]]
_SEARCH = Search(max_length_factor=0.65)  # Translations are then about as long as their sources.
_LENGTHS = 16, 24, 32, 40  # These count a source's subwords, with its EOS.
_ALLOWED = {"float32": 1e-3, "float16": 0.02, "bfloat16": 0.06}  # These are nats a token.


class Timing(NamedTuple):
    work: str
    engines: str
    tokens: int
    seconds: float
    bare_seconds: float


class RandomModel:
    def __init__(self, folder: Path, tiny: bool) -> None:
        big = PRESETS["big"]
        shape = Architecture(16, 32, 2, 1, 1) if tiny else big.architecture
        size = 200 if tiny else big.vocabulary_size
        self._words = list(map("".join, islice(product(ascii_lowercase, repeat=4), size - 2)))
        with (folder / VOCABULARY).open("wb") as file:
            options = {"eos_id": EOS, "unk_id": UNK, "bos_id": -1, "character_coverage": 1.0}
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(self._words),
                model_writer=file,
                model_type="word",
                vocab_size=size,
                minloglevel=2,
                **options,
            )
        self.subwords = sentencepiece.SentencePieceProcessor(str(folder / VOCABULARY))
        torch.manual_seed(1)
        # With tied embeddings, a random network would only repeat its last word.
        network = Transformer.initialised(replace(shape, tied_output=False), (size, size))
        with torch.no_grad():
            network.output.normal_(std=3 * shape.width**-0.5)
            network.output_bias[[EOS, UNK]] = -30
            for layer in network.decoder:  # The source must matter, or no check could see it.
                layer.source_attention.q.weight *= 8
                layer.source_attention.residual.projection.weight *= 4
        network.save(folder)
        self.model = Model(str(folder))
        self.converted = MarianKind(self.model).ctranslate2_folder(open_codec(self.model))

    def sources(self, count: int) -> list[str]:
        generator = np.random.default_rng(count)
        lengths = np.resize(_LENGTHS, count) - 1
        return [
            " ".join(self._words[i] for i in generator.integers(len(self._words), size=length))
            for length in lengths
        ]


class Bare:
    """Uses CTranslate2 as a short program of one's own would."""

    def __init__(self, model: RandomModel, device: str) -> None:
        kind, _, index = device.partition(":")
        halved = "float16" in ctranslate2.get_supported_compute_types(kind, int(index or 0))
        self._subwords, self._batch_tokens = model.subwords, 4096 if kind == "cpu" else 32768
        self._translator = ctranslate2.Translator(
            str(model.converted),
            kind,
            device_index=int(index or 0),
            compute_type="float16" if halved else "float32",
        )

    def translate(self, sources: Sequence[str], search: Search) -> list[tuple[str, str]]:
        pairs, rows = [], list(zip(sources, self._tokens(sources, add_eos=True), strict=True))
        for length in _LENGTHS:
            group = [row for row in rows if len(row[1]) == length]
            results = self._translator.translate_batch(
                [tokens for _, tokens in group],
                max_batch_size=self._batch_tokens // search.width,
                batch_type="tokens",
                beam_size=search.width,
                num_hypotheses=search.nbest,
                max_decoding_length=search.output_limit(length),
                sampling_topk=0 if search.sampling else 1,
                return_scores=True,
            )
            for (source, _), result in zip(group, results, strict=True):
                texts = self._subwords.decode([list(map(int, h)) for h in result.hypotheses])
                pairs += [(source, text) for text in texts]
        return pairs

    def score(self, pairs: Pairs) -> list[list[float]]:
        """Returns the log-probability of each token, the last of which is the EOS."""
        sources, targets = zip(*pairs, strict=True)
        results = self._translator.score_batch(
            self._tokens(sources, add_eos=True),
            self._tokens(targets, add_eos=False),
            max_batch_size=self._batch_tokens // 4,
            batch_type="tokens",
        )
        return [result.log_probs for result in results]

    def _tokens(self, texts: Sequence[str], add_eos: bool) -> list[list[str]]:
        return [list(map(str, ids)) for ids in self._subwords.encode(list(texts), add_eos=add_eos)]


def check(model: RandomModel, device: str) -> dict[str, tuple[float, float]]:
    """Returns how far each path's log-probabilities are from the CPU's, and how far they may be.

    Rounding can change which words a search picks, so the CPU scores the words that it did pick.
    """
    reference, sources, found = Bare(model, "cpu"), model.sources(4), {}

    def compare(work: str, use: EngineUse, pairs: Pairs, logprobs: list[float]) -> None:
        # At the length limit, CTranslate2's search leaves the EOS out, and torch's forces it.
        end = -1 if use.engine == "ctranslate2" and work != "rescoring" else None
        expected = (tokens[:end] for tokens in reference.score(pairs))
        gaps = [abs(a - sum(b)) / len(b) for a, b in zip(logprobs, expected, strict=True)]
        name = f"{work}, {use.engine} in {use.precision}"
        found[name] = float(np.max(gaps)), _ALLOWED[use.precision]

    precisions = ["float32"] if device == "cpu" else ["float32", "auto"]
    for engine, precision in product(["torch", "ctranslate2"], precisions):
        runtime = Runtime(engine, precision, device)
        searches = [("sampling", 1, replace(_SEARCH, sampling=True))]
        searches += [("an ensemble", 2, _SEARCH)] if engine == "torch" else []
        for work, members, search in (*searches, ("4-best", 1, replace(_SEARCH, nbest=4))):
            translator = open_translator([model.model] * members, runtime, None, search.sampling)
            lists = translator.translate(list(enumerate(sources)), search)
            pairs = [(s, h.text) for s, each in zip(sources, lists, strict=True) for h in each]
            compare(work, translator.use, pairs, [h.logprob for each in lists for h in each])
        scorer = open_scorer(model.model, runtime, rescoring=True)
        compare("rescoring", scorer.use, pairs, [each.logprob for each in scorer.score(pairs)])
    return found


def measure(model: RandomModel, device: str, tiny: bool) -> Iterator[Timing]:
    """paratune chooses its engines and precision, as it does without options."""
    runtime, bare = Runtime(device=device), Bare(model, device)

    def decoding(work: str, count: int, search: Search) -> tuple[Timing, Pairs]:
        translator = open_translator([model.model], runtime, None, search.sampling)
        sources = model.sources(8 if tiny else count)
        seconds = _seconds(
            lambda part: translator.translate(list(enumerate(part)), search), sources
        )
        bare_seconds = _seconds(lambda part: bare.translate(part, search), sources)
        lengths = (len(source.split()) + 1 for source in sources)
        tokens = sum(map(search.output_limit, lengths)) * search.nbest
        timing = Timing(work, _name(translator.use), tokens, seconds, bare_seconds)
        return timing, bare.translate(sources, search) if search.nbest > 1 else []

    yield decoding("beam 4", 4000, _SEARCH)[0]
    yield decoding("sampling", 8000, replace(_SEARCH, sampling=True))[0]
    lists, pairs = decoding("50-best", 400, replace(_SEARCH, nbest=50))
    yield lists
    scorer = open_scorer(model.model, runtime, rescoring=True)
    seconds, bare_seconds = _seconds(scorer.score, pairs), _seconds(bare.score, pairs)
    work = f"rescoring ({_distinct_share(model, pairs):.0%} of the prefixes are distinct)"
    yield Timing(work, _name(scorer.use), lists.tokens, seconds, bare_seconds)
    together = lists.seconds + seconds, lists.bare_seconds + bare_seconds
    yield Timing("50-best with rescoring", "both of these", lists.tokens, *together)


def _seconds(work: Callable[[Sequence], object], items: Sequence) -> float:
    work(items[: len(items) // 2])  # The libraries choose their kernels and reserve memory.
    started = time.perf_counter()
    work(items)
    seconds = time.perf_counter() - started
    torch.cuda.empty_cache()  # CTranslate2 cannot use what torch keeps in reserve.
    return seconds


def _name(use: EngineUse) -> str:
    return f"{use.engine} in {use.precision}"


def _distinct_share(model: RandomModel, pairs: Pairs) -> float:
    """torch scores a shared prefix once, so its advantage depends on this share."""
    lists: dict[str, list[list[int]]] = {}
    for source, target in pairs:
        lists.setdefault(source, []).append(model.subwords.encode(target, add_eos=True))
    nodes = sum(len(PrefixTree(targets)) for targets in lists.values())
    return nodes / sum(len(target) for targets in lists.values() for target in targets)
