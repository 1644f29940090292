"""Asks an LLM many questions at once, asks again after a bad reply, and stores the good ones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from contextvars import copy_context
from typing import Any, ClassVar, NamedTuple

from paratune import progress
from paratune.engines.breaker import Breaker
from paratune.engines.endpoint import Endpoint
from paratune.engines.flaws import CUT_OFF, REFUSED, Flaw
from paratune.engines.llm.connection import Abandoned, Choice, Connection, Rejected
from paratune.engines.llm.replies import Numbered, Reply, ReplyStore
from paratune.engines.protocols import Search
from paratune.errors import InputError, ParatuneError
from paratune.storage.task import digest

_EXTRA_TOKENS = (0, 2000, 16000)  # A reply that is cut off gets the next of these, for reasoning.
_LIMITS = ("max_tokens", "max_completion_tokens")  # A server may know only one of these names.
_HOPELESS = 10  # The command stops if this many questions fail before one has succeeded.
_BAD_SAMPLES = 3  # An n-best list ends early after this many bad samples in a row.


class Attempt(NamedTuple):
    """How a question is put, after what has gone wrong with it so far."""

    extra_tokens: int = 0
    is_firm: bool = False  # The last reply was unusable.
    faults: tuple[str, ...] = ()  # The last reply was usable, but had these.


class Question(ABC):
    activity: ClassVar[str]  # What the progress display calls the work.
    settings: ClassVar[str]  # The options to check if no reply is usable.
    key: Numbered  # Replies are stored under it, so its text holds all that varies in the prompt.

    @abstractmethod
    def prompt(self, attempt: Attempt) -> str: ...

    @abstractmethod
    def tokens(self, search: Search) -> int:
        """Returns how long a reply without reasoning may be."""

    @abstractmethod
    def read(self, choice: Choice, attempt: Attempt) -> Reply: ...

    def faults(self, text: str) -> tuple[str, ...]:
        """Says what is wrong with a usable reply. It then gets one more try."""
        return ()

    def is_sound(self, text: str) -> bool:
        """Tells whether a reply that has mended a fault has not spoilt all else."""
        return True


class Chat:
    """One model behind one endpoint.

    Args:
        spelling: The model as the user wrote it, such as openai:NAME.
        endpoint: Its server, with the key's variable and the request fields.
        stores: Each keeps every usable reply, and the first that has one is used.
        harmless: A question that no server objects to.
    """

    def __init__(
        self, spelling: str, endpoint: Endpoint, stores: Sequence[ReplyStore], harmless: Question
    ) -> None:
        self.name = spelling.partition(":")[2]
        self._fields, self._concurrency = endpoint.fields(), endpoint.concurrency
        self._connection = Connection(endpoint, spelling)
        self._stores, self._harmless = stores, harmless
        self._breaker: Breaker | None = None
        self._done, self._has_succeeded = 0, False
        # What one question has taught about the server and its model saves requests for the others.
        self._rejected_fields: set[str] = set()
        self._least_extra_tokens = 0

    def ask(
        self, questions: Sequence[Question], search: Search, breaker: Breaker | None = None
    ) -> dict[Numbered, list[Reply]]:
        """Returns up to --nbest replies for each key, which may all be unusable.

        With a breaker, a failure trips it instead of being raised, and some keys have no reply.
        """
        self._breaker = breaker
        distinct = {question.key: question for question in questions}
        replies: dict[Numbered, list[Reply]] = {}
        for store in self._stores:
            replies |= store.load(distinct.keys() - replies.keys())
        self._has_succeeded |= bool(replies)
        work = [(question, replies.setdefault(key, [])) for key, question in distinct.items()]
        self._connection.closing.clear()
        # Leaving the pool waits for the requests under way, so that their replies are stored too.
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                self._fill_all(pool, work, search)
            except ParatuneError as failure:
                if not breaker:
                    raise
                breaker.trip(failure)
            finally:
                self._connection.closing.set()
            for store in self._stores:
                store.compact(pool)
        return replies

    def _fill_all(
        self, pool: Executor, work: Sequence[tuple[Question, list[Reply]]], search: Search
    ) -> None:
        failures = 0
        jobs = [
            pool.submit(copy_context().run, self._fill, question, replies, search)
            for question, replies in work
        ]
        for job in as_completed(jobs):
            failures += bool(flaw := job.result())
            if flaw and failures >= _HOPELESS and not self._has_succeeded:
                raise InputError(
                    f"{self.name} gave no usable reply for its first {failures} lines "
                    f"({': '.join(filter(None, flaw))}), so no more were sent. Check "
                    f"{self._harmless.settings}."
                )
            self._done += 1
            progress.report(self._harmless.activity, self._done)

    def _fill(self, question: Question, replies: list[Reply], search: Search) -> Flaw | None:
        """Adds replies until there are --nbest of them. If none is usable, it returns why."""
        stored = len(replies)
        with suppress(Abandoned):
            while (wanted := search.nbest - len(replies)) > 0:
                if self._breaker and self._breaker.is_open():
                    raise Abandoned
                draw = [search.seed, question.key[0], len(replies)]
                replies += self._best_try(question, search, draw, wanted)
                # Bad replies are stored only with a good one, so that the next run asks again.
                if any(reply.text for reply in replies[stored:]):
                    self._has_succeeded = True
                    for store in self._stores:
                        store.add(question.key, stored, replies[stored:])
                    stored = len(replies)
                elif len(replies) - stored >= _BAD_SAMPLES:
                    break
        return replies[0].flaw if replies and not stored else None

    def _best_try(
        self, question: Question, search: Search, draw: list[int], count: int
    ) -> list[Reply]:
        """If every usable reply has faults, it names them, and keeps the try that has fewer."""
        first = self._insist(question, search, draw, count)
        faults = min((question.faults(text) for text, _ in first if text), key=len, default=())
        if not faults:
            return first
        second = self._insist(question, search, draw, count, faults)
        sound = (text for text, _ in second if text and question.is_sound(text))
        return second if any(len(question.faults(text)) < len(faults) for text in sound) else first

    def _insist(
        self,
        question: Question,
        search: Search,
        draw: list[int],
        count: int,
        faults: tuple[str, ...] = (),
    ) -> list[Reply]:
        """Asks again with more room after a cut-off reply, and once more firmly after any other."""
        attempt = Attempt(self._least_extra_tokens, False, faults)
        while True:
            try:
                choices = self._send(question, attempt, search, draw, count)
                replies = [question.read(choice, attempt) for choice in choices]
            except Rejected as rejection:
                self._require_usable_settings(search)
                replies = [Reply("", Flaw(REFUSED, str(rejection)))]
            if any(reply.text for reply in replies):
                if attempt.extra_tokens:
                    self._least_extra_tokens = _EXTRA_TOKENS[1]
                return replies
            # A limit that the user has set stands.
            if replies[0].flaw == Flaw(CUT_OFF) and self._fields.keys().isdisjoint(_LIMITS):
                if not (more := [n for n in _EXTRA_TOKENS if n > attempt.extra_tokens]):
                    return replies
                attempt = attempt._replace(extra_tokens=more[0])
            elif attempt.is_firm:
                return replies
            else:
                attempt = attempt._replace(is_firm=True)

    def _require_usable_settings(self, search: Search) -> None:
        """A server that also rejects a harmless line objects to the settings, not to the text."""
        try:
            self._send(self._harmless, Attempt(), search, [search.seed], 1)
        except Rejected as rejection:
            if self._has_succeeded:  # The settings have worked, so the server has changed.
                raise ParatuneError(f"{rejection} Run the same command again to go on.") from None
            raise InputError(
                f"{rejection} If it objects to a field of the request, --request-fields can "
                "change or remove that."
            ) from None

    def _send(
        self, question: Question, attempt: Attempt, search: Search, draw: list[int], count: int
    ) -> list[Choice]:
        """Returns from one to `count` choices, and drops any optional field that is rejected."""
        message = {"role": "user", "content": question.prompt(attempt)}
        limit = question.tokens(search) + attempt.extra_tokens
        chosen, optional = self._request_fields(search, draw, limit)
        required = {"model": self.name, "messages": [message], **chosen}
        optional |= {"n": count} if count > 1 else {}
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

    def _request_fields(
        self, search: Search, draw: list[int], limit: int
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the fields that the user has chosen, and those that paratune can do without."""
        chosen: dict[str, Any] = {"top_k": search.top_k}
        if search.temperature != Search.temperature:
            chosen["temperature"] = search.temperature
        optional: dict[str, Any] = {"temperature": 0}
        if search.sampling or search.nbest > 1:
            # Each draw has its own seed, or a server that ignores `n` would repeat one reply.
            optional = {"temperature": search.temperature, "seed": int(digest(draw)[:7], 16)}
        if self._fields.keys().isdisjoint(_LIMITS):
            optional |= dict.fromkeys(_LIMITS, limit)
        chosen |= self._fields
        return (
            {name: value for name, value in chosen.items() if value is not None},
            {name: value for name, value in optional.items() if name not in chosen},
        )
