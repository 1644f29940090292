"""Translates each line with a request of its own, so that no reply can shift another line."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from paratune import progress
from paratune.engines.endpoint import Endpoint
from paratune.engines.flaws import CUT_OFF, MISSING, OTHER_SAMPLE, REFUSED, Flaw
from paratune.engines.llm.connection import Abandoned, Choice, Connection, Rejected
from paratune.engines.llm.replies import Numbered, Reply, ReplyReader, ReplyStore
from paratune.engines.protocols import Hypothesis, Search, TranslatorSetup
from paratune.errors import InputError, ParatuneError
from paratune.storage.task import digest
from paratune.storage.workspace import EngineUse
from paratune.text.languages import Languages, language_name

logger = logging.getLogger(__name__)
_PLACEHOLDER = re.compile(r"\{(text|source_language|target_language)\}")
_FIRMLY = (
    "A program will use your reply exactly as it is. Write the translation and nothing else, on "
    "one line: no introduction, notes, alternatives or reasoning.\n\n"
)
_EXTRA_TOKENS = (0, 2000, 16000)  # A reply that is cut off gets the next of these, for reasoning.
_LIMITS = ("max_tokens", "max_completion_tokens")  # A server may know only one of these names.
_HOPELESS = 10  # The command stops if this many lines fail before one has succeeded.
_BAD_SAMPLES = 3  # An n-best list ends early after this many bad samples in a row.
_HARMLESS_LINE = "Good morning."
_Request = tuple[dict[str, Any], dict[str, Any]]  # The required fields, and the optional ones.


class LlmTranslator:
    """A line without a usable reply comes back empty, with the flaw `MISSING`."""

    use = EngineUse("openai", "unknown", "endpoint")

    def __init__(self, name: str, endpoint: Endpoint, setup: TranslatorSetup) -> None:
        self._name, self._endpoint, self._fields = name, endpoint, endpoint.fields()
        self._names = _language_names(endpoint.prompt, setup.languages)
        self._reader, self._connection = ReplyReader(setup.languages), Connection(endpoint, f"openai:{name}")
        self._store = ReplyStore(setup.state) if setup.state else None
        self._lines_done, self._has_succeeded = 0, False
        # What one line has taught about the server and its model saves requests for the others.
        self._rejected_fields: set[str] = set()
        self._least_extra_tokens = 0

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        replies: dict[Numbered, list[Reply]] = {line: [] for line in numbered}
        if self._store:
            replies |= self._store.load(replies)
        self._has_succeeded |= any(replies.values())
        self._connection.closing.clear()
        # Leaving the pool waits for the requests under way, so that their replies are stored too.
        with ThreadPoolExecutor(self._endpoint.concurrency) as pool:
            try:
                self._fill_all(pool, replies, search)
            finally:
                self._connection.closing.set()
            if self._store:
                self._store.compact(pool)
        sampled = [each for each in replies.values() if len(each) > 1 and each[0].text]
        if sampled and all(len(set(each)) == 1 for each in sampled):
            logger.warning(
                "For every line, all samples of %s are the same. Raise --temperature, or check "
                "that the server samples at all.",
                self._name,
            )
        return [_hypotheses(replies[line]) for line in numbered]

    def _fill_all(
        self, pool: Executor, replies: dict[Numbered, list[Reply]], search: Search
    ) -> None:
        failures = 0
        jobs = [pool.submit(copy_context().run, self._fill, *line, own, search) for line, own in replies.items()]
        for job in as_completed(jobs):
            failures += bool(flaw := job.result())
            if flaw and failures >= _HOPELESS and not self._has_succeeded:
                raise InputError(
                    f"{self._name} gave no usable reply for its first {failures} lines "
                    f"({': '.join(filter(None, flaw))}), so no more were sent. Check the model, "
                    "--prompt and --request-fields."
                )
            self._lines_done += 1
            progress.report("translating lines", self._lines_done)

    def _fill(self, number: int, line: str, replies: list[Reply], search: Search) -> Flaw | None:
        """Adds replies until the line has --nbest of them. If none is usable, it returns why."""
        stored = len(replies)
        with suppress(Abandoned):
            while line.strip() and (wanted := search.nbest - len(replies)) > 0:
                replies += self._insist(line, search, [search.seed, number, len(replies)], wanted)
                # Bad replies are stored only with a good one, so that the next run asks again.
                if any(reply.text for reply in replies[stored:]):
                    self._has_succeeded = True
                    if self._store:
                        self._store.add((number, line), stored, replies[stored:])
                    stored = len(replies)
                elif len(replies) - stored >= _BAD_SAMPLES:
                    break
        return replies[0].flaw if replies and not stored else None

    def _insist(self, line: str, search: Search, draw: list[int], count: int) -> list[Reply]:
        """Asks again with more room after a cut-off reply, and once more firmly after any other."""
        extra, is_firm = self._least_extra_tokens, False
        while True:
            try:
                choices = self._ask(self._request(line, search, draw, extra, is_firm), count)
                replies = [self._reader.read(line, *choice) for choice in choices]
            except Rejected as rejection:
                self._require_usable_settings(search)
                replies = [Reply("", Flaw(REFUSED, str(rejection)))]
            if any(reply.text for reply in replies):
                if extra:
                    self._least_extra_tokens = _EXTRA_TOKENS[1]
                return replies
            # A limit that the user has set stands.
            if replies[0].flaw == Flaw(CUT_OFF) and self._fields.keys().isdisjoint(_LIMITS):
                if extra == _EXTRA_TOKENS[-1]:
                    return replies
                extra = _EXTRA_TOKENS[_EXTRA_TOKENS.index(extra) + 1]
            elif is_firm:
                return replies
            else:
                is_firm = True

    def _require_usable_settings(self, search: Search) -> None:
        """A server that also rejects a harmless line objects to the settings, not to the text."""
        try:
            self._ask(self._request(_HARMLESS_LINE, search, [search.seed]), 1)
        except Rejected as rejection:
            if self._has_succeeded:  # The settings have worked, so the server has changed.
                raise ParatuneError(f"{rejection} Run the same command again to go on.") from None
            raise InputError(
                f"{rejection} If it objects to a field of the request, --request-fields can "
                "change or remove that."
            ) from None

    def _ask(self, request: _Request, count: int) -> list[Choice]:
        """Returns from one to `count` choices, and drops any optional field that is rejected."""
        required, optional = request
        optional = optional | ({"n": count} if count > 1 else {})
        rejected = set(self._rejected_fields)
        while True:
            sent = {name: value for name, value in optional.items() if name not in rejected}
            if _LIMITS[0] in sent:
                del sent[_LIMITS[1]]
            try:
                choices = self._connection.complete(required | sent)
            except Rejected as rejection:
                # Servers name the field that they reject, but have many ways to speak of `n`.
                if not (suspects := sent.keys() & rejection.words or sent.keys() & {"n"}):
                    raise
                rejected |= suspects
            else:
                self._rejected_fields |= rejected  # Only success proves that a field was at fault.
                return choices[:count]

    def _request(
        self, line: str, search: Search, draw: list[int], extra: int = 0, is_firm: bool = False
    ) -> _Request:
        """Returns the fields that the user has chosen, and those that paratune can do without."""
        values = self._names | {"text": line}
        # One pass replaces all placeholders, so that braces in the line stay as they are.
        prompt = _PLACEHOLDER.sub(lambda found: values[found[1]], self._endpoint.prompt)
        content = _FIRMLY * is_firm + prompt
        required = {"model": self._name, "messages": [{"role": "user", "content": content}]}
        chosen: dict[str, Any] = {"top_k": search.top_k}
        if search.temperature != Search.temperature:
            chosen["temperature"] = search.temperature
        optional: dict[str, Any] = {"temperature": 0}
        if search.sampling or search.nbest > 1:
            # Each draw has its own seed, or a server that ignores `n` would repeat one reply.
            optional = {"temperature": search.temperature, "seed": int(digest(draw)[:7], 16)}
        if self._fields.keys().isdisjoint(_LIMITS):
            # The server's tokeniser is unknown. Two bytes a subword leaves room in most languages.
            limit = search.output_limit(len(line.encode()) // 2 + 16)
            optional |= dict.fromkeys(_LIMITS, limit + extra)
        chosen |= self._fields
        return (
            required | {name: value for name, value in chosen.items() if value is not None},
            {name: value for name, value in optional.items() if name not in chosen},
        )


def _language_names(prompt: str, languages: Languages | None) -> dict[str, str]:
    """Checks the prompt's placeholders, and returns the values of those that name languages."""
    if other := re.search(r"\{\w+\}", _PLACEHOLDER.sub("", prompt)):
        logger.warning(
            "The prompt's %s is sent as it is. Only {text}, {source_language} and "
            "{target_language} are filled in.",
            other[0],
        )
    if languages:
        source, target = language_name(languages.source), language_name(languages.target)
        return {"source_language": source, "target_language": target}
    if set(_PLACEHOLDER.findall(prompt)) != {"text"}:
        raise InputError("The prompt names the languages. Give --src-lang and --tgt-lang.")
    return {}


def _hypotheses(replies: Sequence[Reply]) -> list[Hypothesis]:
    """Returns the distinct translations, the most frequent first."""
    flaws = tuple(dict.fromkeys(reply.flaw for reply in replies if reply.flaw))
    if not (texts := Counter(reply.text for reply in replies if reply.text)):
        return [Hypothesis("", flaws=(*flaws, Flaw(MISSING)) if flaws else ())]
    flaws = tuple(Flaw(name, detail or OTHER_SAMPLE) for name, detail in flaws)
    return [Hypothesis(text, flaws=flaws) for text, _ in texts.most_common()]
