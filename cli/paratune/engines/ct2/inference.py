"""Decoding and scoring with CTranslate2."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path
from typing import Self

import ctranslate2

from paratune.engines.devices.hardware import (
    Devices,
    driver_fault,
    halving,
    keep_freed_memory,
    threads_for,
)
from paratune.engines.protocols import Likelihood, Runtime, Search
from paratune.engines.translating import Finished
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.workspace import EngineUse

_LENGTH_STEP = 8  # A source's length is rounded up to a multiple of this for its output limit.


class Ctranslate2:
    def __init__(
        self, folder: Path, codec: Codec, runtime: Runtime, fits_float16: bool = True
    ) -> None:
        gpus = ctranslate2.get_cuda_device_count()
        devices = Devices.choose(runtime.device, gpus, "" if gpus else driver_fault())
        if devices.kind == "cpu":
            keep_freed_memory()
        precision: str = runtime.precision
        if precision == "auto":
            # CTranslate2 sums a beam's scores in the precision that it computes in. At a total of
            # -40, bfloat16 counts in steps of 0.25, which is too coarse to rank hypotheses.
            native = ctranslate2.get_supported_compute_types(devices.kind, devices.indices[0])
            halved = devices.kind == "cuda" and fits_float16 and "float16" in native
            precision = "float16" if halved else "float32"
        self.use, self._codec = EngineUse("ctranslate2", precision, str(devices)), codec
        self._workers = len(devices.indices)
        self._batch_tokens = 4096 if devices.kind == "cpu" else 32768
        # Workers on the CPU share one model, because copying weights that MKL has packed crashes.
        indices = sorted(set(devices.indices))
        self._translator = ctranslate2.Translator(
            str(folder),
            device=devices.kind,
            device_index=indices,
            inter_threads=len(devices.indices) // len(indices),
            compute_type=precision,
            intra_threads=max(1, threads_for(runtime) // len(devices.indices)),
        )

    def with_codec(self, codec: Codec) -> Self:
        """Returns the same loaded network, for another direction of a multilingual model."""
        other = copy(self)
        other._codec = codec
        return other

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]:
        ctranslate2.set_random_seed(search.seed)
        # A call has one length limit, so sources are grouped by length. Otherwise a sentence's
        # translation would depend on the other sentences in the call.
        groups: dict[int, list[int]] = {}
        for index, ids in enumerate(sources):
            groups.setdefault(-(-len(ids) // _LENGTH_STEP) * _LENGTH_STEP, []).append(index)

        def run(length: int) -> list[tuple[int, list[Finished]]]:
            limit = min(search.output_limit(length), self._codec.positions - len(self._codec.start))
            batch = [sources[index] for index in groups[length]]
            results = halving(partial(self._search, search, limit), batch)
            return list(zip(groups[length], results, strict=True))

        # A call blocks until its batches are done, so several cards need several calls at once.
        # The longest go first, so that no card is left with a long one at the end.
        with ThreadPoolExecutor(2 * self._workers) as pool:
            done = map(run, groups) if self._workers == 1 else pool.map(run, sorted(groups)[::-1])
            found = {index: each for group in done for index, each in group}
        return [found[index] for index in range(len(sources))]

    def _search(
        self, search: Search, limit: int, sources: Sequence[list[int]]
    ) -> list[list[Finished]]:
        prefix = self._codec.start[1:]
        results = self._translator.translate_batch(
            _tokens(sources),
            _tokens([prefix] * len(sources)) if prefix else None,
            max_batch_size=max(1, self._batch_tokens // search.width),
            batch_type="tokens",
            beam_size=search.width,
            num_hypotheses=search.width if search.nbest > 1 else 1,
            length_penalty=search.length_penalty,
            max_input_length=0,
            max_decoding_length=limit,
            min_decoding_length=1,
            suppress_sequences=_tokens([index] for index in self._codec.banned),
            return_scores=True,
            return_end_token=True,
            sampling_topk=(search.top_k or 0) if search.sampling else 1,
            sampling_temperature=search.temperature,
        )
        found = [
            [
                Finished(
                    [int(t) for t in tokens[len(prefix) :] if int(t) != self._codec.eos],
                    score * len(tokens) ** search.length_penalty,
                    cut_off=int(tokens[-1]) != self._codec.eos,
                )
                for tokens, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in results
        ]
        self._require_numbers(f.logprob for each in found for f in each)
        is_coarse = search.nbest > 1 and "bfloat16" in self._translator.compute_type
        return self._rescored(sources, found) if is_coarse else found

    def _rescored(
        self, sources: Sequence[list[int]], found: list[list[Finished]]
    ) -> list[list[Finished]]:
        """Scoring returns each token's log-probability, and Python sums those without rounding."""
        pairs = [(s, f.ids) for s, each in zip(sources, found, strict=True) for f in each]
        scores = iter(self._score_ids(pairs))
        return [[f._replace(logprob=next(scores).logprob) for f in each] for each in found]

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        sources = self._codec.sources([source for source, _ in pairs])
        targets = (ids[:-1] for ids in self._codec.targets([target for _, target in pairs]))
        return halving(self._score_ids, list(zip(sources, targets, strict=True))) if pairs else []

    def _score_ids(self, pairs: Sequence[tuple[list[int], list[int]]]) -> list[Likelihood]:
        """The targets come without their EOS, which CTranslate2 adds."""
        prefix = self._codec.start[1:]
        results = self._translator.score_batch(
            _tokens(source for source, _ in pairs),
            _tokens(prefix + target for _, target in pairs),
            max_batch_size=self._batch_tokens // 4,
            batch_type="tokens",
            max_input_length=0,
        )
        logprobs = (result.log_probs[len(prefix) :] for result in results)
        found = [Likelihood(sum(each), len(each)) for each in logprobs]
        self._require_numbers(each.logprob for each in found)
        return found

    def _require_numbers(self, logprobs: Iterable[float]) -> None:
        if self.use.precision == "float16" and any(map(math.isnan, logprobs)):
            raise InputError("This model's values overflow in float16. Give --precision float32.")


def _tokens(rows: Iterable[Iterable[int]]) -> list[list[str]]:
    return [list(map(str, row)) for row in rows]
