"""A model's log P(candidate | source), and a reverse one's log P(source | candidate)."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from paratune.corpus.nbest.candidates import Entry, sentence_pairs
from paratune.corpus.pairs import Pair
from paratune.engines.flaws import FlawTally
from paratune.engines.models import Model
from paratune.engines.protocols import window
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind, score_groups
from paratune.storage.task import Input
from paratune.text.languages import Languages


class Forward(FeatureKind):
    argument_name = "MODEL"
    _backward = False

    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        from paratune.engines.loading import open_scorer

        model, direction = Model(self.argument), self._direction(context)
        scorer = context.loaded(
            ("scorer", model, direction),
            lambda: open_scorer(model, context.runtime, direction, not self._backward),
        )
        context.engines.add(scorer.use)

        groups = self._pairs(entries, context)
        scored = score_groups(groups, scorer.score, window(scorer.use, 5000), self.argument)
        tally, rest = FlawTally(self.argument), iter(scored)
        for line, entry in zip(context.lines or count(1), entries, strict=False):
            sentences = (each for _ in entry.candidates for each in next(rest))
            tally.add(line, [flaw for each in sentences for flaw in each.flaws])
        tally.report()
        return [sum(each.logprob for each in group) for group in scored]

    def _pairs(self, entries: Sequence[Entry], context: FeatureContext) -> Iterator[list[Pair]]:
        """Yields, for each candidate, the inputs and outputs that the model scores."""
        from paratune.engines.wrappers.paragraphs import each_tagged

        whole = Model(self.argument).kind().reads_paragraphs
        for entry in entries:
            source = entry.require_source()
            sentences = [source] if whole else context.sentences(source, context.source())
            for candidate in entry.candidates:
                sources, texts = zip(
                    *sentence_pairs(sentences, candidate, context.target()), strict=True
                )
                # Most vocabularies read a run of spaces as one. This makes all models do so.
                targets = [re.sub("  +", " ", text) for text in texts]
                sides = (targets, sources) if self._backward else (each_tagged(sources), targets)
                yield list(zip(*sides, strict=True))

    def check(self, context: FeatureContext) -> None:
        role = f"a --{'backward' if self._backward else 'forward'} model for this list"
        Model(self.argument).require_direction(self._direction(context), role)

    def inputs(self) -> list[Input]:
        return [Model(self.argument)]

    def language_fingerprint(self, context: FeatureContext) -> str | None:
        """A model that records its languages translates no others."""
        is_bilingual = Model(self.argument).known_languages() is not None
        return None if is_bilingual else super().language_fingerprint(context)

    def _direction(self, context: FeatureContext) -> Languages | None:
        languages = context.languages
        return languages.reversed() if languages and self._backward else languages


class Backward(Forward):
    """The channel model of noisy-channel reranking."""

    _backward = True
