"""Runs the engines of a tuned pool side by side, and goes on without those that fail."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace

from paratune.corpus.lines import chunks
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.segments import Segment
from paratune.decoding.decode import lines_at_once
from paratune.engines.breaker import BREAKER, Breaker
from paratune.engines.flaws import ENGINE_FAILED, MISSING, Flaw, is_missing
from paratune.engines.protocols import Hypothesis, Search, Translator, TranslatorSetup
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, ParatuneError
from paratune.reranking.pool import pool_outputs
from paratune.shipping.decoders import (
    NoEndpoint,
    Numbered,
    open_decoder,
    tuned_search,
    with_endpoint,
)
from paratune.shipping.description import Decoder, Pool
from paratune.storage import usage
from paratune.storage.workspace import EngineUse

logger = logging.getLogger(__name__)
Answers = dict[str, list[Hypothesis]]  # Each engine's translation of each line.
# An engine that has failed rests for a minute, or ten times as long as its attempt took.
_LEAST_REST, _REST_FACTOR = 60, 10
_RESUME = "Run the same command again to go on."


class Engine:
    def __init__(self, name: str, decoder: Decoder, folder: str, setup: TranslatorSetup) -> None:
        runtime = with_endpoint(setup.runtime, decoder.llm, [name], folder)
        self.name, self._decoder, self._folder = name, decoder, folder
        self._setup = replace(setup, runtime=runtime)
        self.translator: Translator | None = None
        self.failure: BaseException | None = None
        self.rests_until = 0.0

    def open(self) -> Translator:
        if self.translator is None:
            search = self._decoder.search
            self.translator = open_decoder(self._decoder, self._folder, self._setup, search)
        return self.translator

    def is_local(self) -> bool:
        """One that has not opened yet may be."""
        return not self.translator or self.translator.use.device.endswith(("cpu", "cuda"))

    def translate(self, numbered: Numbered, asked: Search, breaker: Breaker) -> list[Hypothesis]:
        """Returns each line's first-best. It raises no failure, but leaves lines missing."""
        found, start = list[Hypothesis](), time.monotonic()
        if start >= self.rests_until:
            search = tuned_search(self._decoder, asked)
            BREAKER.set(breaker)
            try:
                with usage.billed_to(breaker.name):
                    for lines in chunks(numbered, lines_at_once(self.open(), search)):
                        found += [best for best, *_ in self.open().translate(lines, search)]
            except Exception as failure:  # Another package's kind may raise anything.
                breaker.trip(failure)
            self.failure, now = breaker.failure, time.monotonic()
            if self.failure:
                self.rests_until = now + max(_LEAST_REST, _REST_FACTOR * (now - start))
        rest = numbered[len(found) :]
        return found + [Hypothesis("", flaws=(Flaw(MISSING),) * bool(t.strip())) for _, t in rest]


class Engines:
    """Makes the pool that `rerank pool` would make of the engines' output folders."""

    def __init__(
        self, pool: Pool, folder: str, setup: TranslatorSetup, checks: OutputChecks | None
    ) -> None:
        self._pool, self._checks, self._glossary = pool, checks, setup.guidance.glossary
        self._engines: dict[str, Engine] = {}
        needed = pool.ranking[:1] or list(pool.engines)  # The others are a ranking's fallback.
        for name, decoder in pool.engines.items():
            try:
                self._engines[name] = Engine(name, decoder, folder, setup)
            except NoEndpoint:
                if name in needed:
                    raise
        for name in needed:
            try:
                self._engines[name].open()
            except InputError:  # Wrong options show before any engine has been paid.
                raise
            except Exception as failure:  # It is tried again with the first lines.
                self._engines[name].failure = failure
        local_first = sorted(self._engines.values(), key=Engine.is_local, reverse=True)
        uses = (engine.translator.use for engine in local_first if engine.translator)
        self.use = next(uses, EngineUse("pool", "unknown", "unknown"))
        self._warned: set[str] = set()

    def candidates(
        self, numbered: Numbered, search: Search
    ) -> tuple[list[Entry], list[list[Hypothesis]]]:
        """Returns each line's entry, and the hypothesis behind each of its candidates."""
        ask = self._in_turn if self._pool.ranking else self._side_by_side
        answers = ask(numbered, search)
        failed = [
            [name for name, own in answers.items() if is_missing(own[place].flaws)]
            for place in range(len(numbered))
        ]
        self._report_failures(any(len(names) == len(self._engines) for names in failed))
        entries = pool_outputs(
            [Segment(line) for _, line in numbered],
            {n: [each.text for each in answers[n]] for n in self._engines if n in answers},
            consensus=self._pool.consensus and not self._pool.ranking,
            glossary=self._glossary,
        )
        return entries, [
            [_pooled(answers[str(each.system)][place], failed[place]) for each in entry.candidates]
            for place, entry in enumerate(entries)
        ]

    def _side_by_side(self, numbered: Numbered, search: Search) -> Answers:
        """Local models take turns, since each uses all cores. Meanwhile the servers work."""
        breakers = {engine: self._breaker(engine) for engine in self._engines.values()}

        def run(engine: Engine) -> list[Hypothesis]:
            return engine.translate(numbered, search, breakers[engine])

        with ThreadPoolExecutor(len(breakers)) as threads:
            try:
                remote = (engine for engine in breakers if not engine.is_local())
                jobs = {e.name: threads.submit(copy_context().run, run, e) for e in remote}
                answers = {e.name: copy_context().run(run, e) for e in breakers if e.is_local()}
                # The consensus takes a second to load, which the wait for the servers hides.
                pool_outputs([Segment("")], {"": [""]}, consensus=self._pool.consensus)
                return answers | {name: job.result() for name, job in jobs.items()}
            except BaseException as stop:  # After Ctrl-C, the other threads must send no more.
                for breaker in breakers.values():
                    breaker.trip(stop)
                raise

    def _in_turn(self, numbered: Numbered, search: Search) -> Answers:
        """Each engine of the ranking gets the lines that have no sound translation yet."""
        answers, left = Answers(), dict(enumerate(numbered))
        for engine in (self._engines[name] for name in self._pool.ranking if name in self._engines):
            own = answers[engine.name] = [Hypothesis("")] * len(numbered)
            arguments = list(left.values()), search, self._breaker(engine)
            found = copy_context().run(engine.translate, *arguments)
            for (place, (_, line)), hypothesis in zip(list(left.items()), found, strict=True):
                own[place] = hypothesis
                if self._is_sound(line, hypothesis.text):
                    del left[place]
            if not left:
                break
        return answers

    def _is_sound(self, line: str, text: str) -> bool:
        if not text.strip():
            return not line.strip()
        entry = Entry(line, [Candidate(text)])
        if self._glossary:
            self._glossary.mark([entry])
        return self._checks is None or self._checks.is_sound(line, entry.candidates[0])

    def _breaker(self, engine: Engine) -> Breaker:
        outer, others = BREAKER.get(), (e for e in self._engines.values() if e is not engine)
        name = f"{outer.name}/{engine.name}" if outer else engine.name
        return Breaker(name, any(other.failure is None for other in others), outer)

    def _report_failures(self, has_gaps: bool) -> None:
        """A line that all engines refuse is only missing. If all are down, the command stops."""
        down = {name: e.failure for name, e in self._engines.items() if e.failure}
        reasons = {name: str(each).removesuffix(_RESUME).strip() for name, each in down.items()}
        if has_gaps and len(down) == len(self._engines):
            for engine in self._engines.values():
                engine.rests_until = 0  # A program that calls again wants them to be tried.
            is_input = all(isinstance(failure, InputError) for failure in down.values())
            told = "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
            error = InputError if is_input else ParatuneError
            raise error(f"Every engine has failed. {_RESUME}{told}")
        for name in sorted(down.keys() - self._warned):
            logger.warning("The engine %s has failed, so the others serve. %s", name, reasons[name])
            self._warned.add(name)


def _pooled(hypothesis: Hypothesis, failed: Sequence[str]) -> Hypothesis:
    """Leaves out the scores, which mean nothing between engines, and names those that failed."""
    notes = [Flaw(ENGINE_FAILED, name) for name in failed if hypothesis.text]
    return hypothesis._replace(logprob=None, score=None, flaws=(*hypothesis.flaws, *notes))
