"""A language model's log P(candidate), from KenLM or from a causal Hugging Face model."""

from collections.abc import Iterator, Sequence

from paratune.corpus.nbest.candidates import Entry
from paratune.engines.model_path import HUGGING_FACE
from paratune.engines.models import Model
from paratune.reranking.feature_kinds.kind import FeatureContext, FeatureKind, score_groups
from paratune.reranking.lm.language_model import LanguageModel
from paratune.storage.task import Input


class Fluency(FeatureKind):
    argument_name = "LM"

    def values(self, entries: Sequence[Entry], context: FeatureContext) -> list[float]:
        model = self._model()
        if isinstance(model, LanguageModel):
            ngrams = context.loaded(("lm", model), model.load)
            sentences = _sentences(entries, context)
            return list(map(sum, score_groups(sentences, ngrams.logprobs, 100_000, self.argument)))
        # A causal model has learnt from whole documents.
        from paratune.engines.huggingface.network import CausalScorer

        scorer = context.loaded(("lm", model), lambda: CausalScorer(model, context.runtime))
        context.engines.add(scorer.use)
        texts = ([candidate.text] for entry in entries for candidate in entry.candidates)
        return list(map(sum, score_groups(texts, scorer.logprobs, 5000, self.argument)))

    def inputs(self) -> list[Input]:
        return [self._model()]

    def language_fingerprint(self, context: FeatureContext) -> None:
        return None

    def _model(self) -> Model | LanguageModel:
        path = self.argument
        return Model(path) if path.startswith(HUGGING_FACE) else LanguageModel(path)


def _sentences(entries: Sequence[Entry], context: FeatureContext) -> Iterator[list[str]]:
    """The translation of a single sentence stays whole, like a line of the model's own corpus."""
    for entry in entries:
        source = entry.source
        is_sentence = source is not None and len(context.sentences(source, context.source())) == 1
        for candidate in entry.candidates:
            if is_sentence or not context.split:
                yield [candidate.text]
            else:
                yield candidate.sentences() or context.sentences(candidate.text, context.target())
