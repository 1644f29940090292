"""`judge:NAME` asks an LLM for each translation's errors, and for a score from 0 to 100."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from paratune.engines.endpoint import JUDGE, Endpoint
from paratune.engines.llm.chat import Chat
from paratune.engines.llm.replies import Numbered, ReplyStore
from paratune.engines.protocols import Search
from paratune.errors import InputError, ParatuneError
from paratune.metrics.judge.case import PROMPT_VERSION, Case, Verdict
from paratune.metrics.metric import ErrorSpan, MeanMetric, MetricSettings, Streams
from paratune.metrics.table import require_texts
from paratune.storage import usage
from paratune.storage.local import LocalPath
from paratune.storage.privacy import private_cache
from paratune.storage.task import digest
from paratune.storage.workspace import EngineUse
from paratune.text.languages import language_name
from paratune.warning import ScoreWarning, warn

if TYPE_CHECKING:
    from paratune.arrays import Floats

_UNKNOWN = 50.0  # Where no translation of a line has a verdict, they all tie at this.


class Judge(MeanMetric):
    title = "judge"
    takes_model = True
    loads_network, reads_glossary = False, True
    needs_reference = False
    use = EngineUse("openai", "unknown", "endpoint")

    def __init__(self, settings: MetricSettings) -> None:
        super().__init__(settings)
        given = settings.runtime.endpoint
        if not (endpoint := given and given.serving(self.name, JUDGE)):
            raise InputError(
                f"The metric {self.name} needs --endpoint, such as http://localhost:8000/v1. There "
                "is no default, so that your text goes only to a server that you have named."
            )
        sides = ("from", settings.source_language), ("into", settings.language)
        self._direction = "".join(f" {word} {language_name(code)}" for word, code in sides if code)
        harmless = Case("Guten Morgen.", "Good morning.")
        self._chat = Chat(self.name, endpoint, self._stores(endpoint), harmless)
        self._known: dict[Numbered, Verdict | None] = {}  # None is a gap that was allowed.

    def _stores(self, endpoint: Endpoint) -> list[ReplyStore]:
        """A pod's cache ends with the pod, so a run into a bucket keeps its verdicts there too."""
        name = digest([self.name, endpoint.url, endpoint.fields()])[:24]
        stores = [ReplyStore(LocalPath(private_cache("judge") / name))]
        if (ledger := usage.current()) and not isinstance(ledger.state, LocalPath):
            stores.append(ReplyStore(ledger.state / f"judge-{name}"))
        return stores

    def signature(self, references: int) -> str:
        glossary = "|glossary:yes" * bool(self.settings.glossary)
        return f"{super().signature(references)}|prompt:{PROMPT_VERSION}{glossary}"

    def segment_scores(
        self, hypotheses: Sequence[str], references: Streams, sources: Sequence[str] | None
    ) -> list[float]:
        cases = self._cases(hypotheses, references, range(len(hypotheses)), sources)
        return self._scores(cases, sources or references[0])

    def errors(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int],
        sources: Sequence[str] | None,
    ) -> list[tuple[ErrorSpan, ...] | None]:
        cases = self._cases(hypotheses, references, segments, sources)
        return [each.errors if each else None for each in self._verdicts(cases)]

    def agreement(
        self, lists: Sequence[Sequence[str]], sources: Sequence[str] | None = None
    ) -> "Floats":
        """Shows each text with all the others at once, so n texts take n requests and not n²."""
        import numpy as np

        def others(texts: Sequence[str], own: int) -> list[str]:
            return sorted([*texts[:own], *texts[own + 1 :]]) or [texts[own]]

        cases = [
            self._case(text, sources[n] if sources else None, others(texts, own))
            for n, texts in enumerate(lists)
            for own, text in enumerate(texts)
        ]
        return np.array(self._scores(cases, [n for n, texts in enumerate(lists) for _ in texts]))

    def _scores(self, cases: Sequence[Case], lines: Sequence[object]) -> list[float]:
        """A gap gets the mean of its line's other translations, so it neither wins nor loses."""
        verdicts = list(zip(lines, self._verdicts(cases), strict=True))
        by_line = defaultdict[object, list[float]](list)
        for line, verdict in verdicts:
            by_line[line] += [verdict.score] if verdict else []
        return [v.score if v else fmean(by_line[line] or [_UNKNOWN]) for line, v in verdicts]

    def _cases(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int],
        sources: Sequence[str] | None,
    ) -> list[Case]:
        require_texts(self, sources is not None, bool(references))
        return [
            self._case(text, sources[n] if sources else None, [each[n] for each in references])
            for text, n in zip(hypotheses, segments, strict=True)
        ]

    def _case(self, translation: str, source: str | None, references: Sequence[str]) -> Case:
        glossary = self.settings.glossary
        if glossary and source is None:
            raise InputError(
                f"{self.name} looks for the glossary's terms in the source. Add --src."
            )
        terms = glossary.find(source) if glossary and source else ()
        given = [text for text in references if text.strip()]  # A segment may lack one reference.
        case = Case(translation, source, given, terms, self._direction)
        if not "".join(case.texts).strip():  # A blank line is the right translation of one.
            self._known[case.key] = Verdict(100)
        return case

    def _verdicts(self, cases: Sequence[Case]) -> list[Verdict | None]:
        """Asks about each new case once. One without a verdict is an error, or an allowed gap."""
        new = {case.key: case for case in cases if case.key not in self._known}
        characters = sum(len(text) for case in new.values() for text in case.texts)
        usage.record(self.name, source_characters=characters)
        # At temperature 0 a bad reply would come back in every run, so the last tries sample.
        for search in (Search(), Search(sampling=True, seed=random.getrandbits(32))):
            replies = self._chat.ask(list(new.values()), search)
            for key, own in replies.items():
                if text := own[-1].text:
                    self._known[key] = verdict = Verdict.stored(text)
                    tokens = verdict.tokens.keys() & {"input_tokens", "output_tokens"}
                    usage.record(self.name, **{f"verdict_{n}": verdict.tokens[n] for n in tokens})
                    del new[key]
        if first := next(iter(new.values()), None):
            reason = ": ".join(filter(None, replies[first.key][-1].flaw or ()))
            problem = (
                f"{self.name} gave no readable verdict on {len(new):,} translation(s), such as "
                f"{first.translation[:80]!r} ({reason})."
            )
            if not self.settings.runtime.allow_gaps:
                raise ParatuneError(
                    f"{problem} Run the same command again to ask for only those, or go on "
                    "without them with --allow-gaps."
                )
            warn(ScoreWarning(f"{problem} They count for no system.", metric=self.name))
            usage.record(self.name, without_verdict=len(new))
            self._known |= dict.fromkeys(new)
        return [self._known[case.key] for case in cases]
