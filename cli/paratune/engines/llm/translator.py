"""Translates each line with a request of its own, so that no reply can shift another line."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from paratune.corpus.nbest.candidates import Candidate
from paratune.engines.breaker import BREAKER
from paratune.engines.endpoint import Endpoint
from paratune.engines.flaws import MANY_LINES, MISSING, OTHER_SAMPLE, TOO_SHORT, Flaw
from paratune.engines.llm.background import Background
from paratune.engines.llm.chat import Attempt, Chat, Question
from paratune.engines.llm.connection import Choice
from paratune.engines.llm.replies import Numbered, Reply, ReplyReader, ReplyStore
from paratune.engines.protocols import Hypothesis, Search, TranslatorSetup
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.storage.workspace import EngineUse
from paratune.text.languages import Languages, language_name

logger = logging.getLogger(__name__)
_PLACEHOLDER = re.compile(r"\{(text|source_language|target_language)\}")
_FIRMLY = (
    "A program will use your reply exactly as it is. Write the translation and nothing else, on "
    "one line: no introduction, notes, alternatives or reasoning.\n\n"
)


class LlmTranslator:
    """A line without a usable reply comes back empty, with the flaw `MISSING`."""

    use = EngineUse("openai", "unknown", "endpoint")

    def __init__(self, spelling: str, endpoint: Endpoint, setup: TranslatorSetup) -> None:
        self._template, self._guidance = endpoint.prompt, setup.guidance
        self._names = _language_names(endpoint.prompt, setup.languages)
        self._reader, self._checks = ReplyReader(setup.languages), OutputChecks.of(setup.languages)
        stores = [ReplyStore(setup.state)] if setup.state else []
        self._chat = Chat(spelling, endpoint, stores, self._line(0, Background("Good morning.")))

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        lines = {
            (number, text): self._line(number, Background.of(text, number, self._guidance))
            for number, text in numbered
            if text.strip()
        }
        replies = self._chat.ask(list(lines.values()), search, BREAKER.get())
        sampled = [each for each in replies.values() if len(each) > 1 and each[0].text]
        if sampled and all(len(set(each)) == 1 for each in sampled):
            logger.warning(
                "For every line, all samples of %s are the same. Raise --temperature, or check "
                "that the server samples at all.",
                self._chat.name,
            )
        found = {given: line.hypotheses(replies[line.key]) for given, line in lines.items()}
        return [list(found.get(given, [Hypothesis("")])) for given in numbered]

    def _line(self, number: int, background: Background) -> "_Line":
        values = self._names | {"text": background.text}
        # One pass replaces all placeholders, so that braces in the line stay as they are.
        task = _PLACEHOLDER.sub(lambda found: values[found[1]], self._template)
        engine = breaker.name if (breaker := BREAKER.get()) else ""  # A pool shares one store.
        key = number, engine + background.told() + background.text
        return _Line(key, task, background, self._reader, self._checks)


@dataclass
class _Line(Question):
    activity, settings = "translating lines", "the model, --prompt and --request-fields"

    key: Numbered
    task: str  # The prompt, filled in.
    background: Background
    reader: ReplyReader
    checks: OutputChecks

    def prompt(self, attempt: Attempt) -> str:
        """A firm try leaves out the neighbouring lines, so that they cannot be translated too."""
        told = self.background.told(attempt.faults, with_neighbours=not attempt.is_firm)
        return told + _FIRMLY * attempt.is_firm + self.task

    def tokens(self, search: Search) -> int:
        """The server's tokeniser is unknown. Two bytes a subword leaves room in most languages."""
        return search.output_limit(len(self.background.text.encode()) // 2 + 16)

    def read(self, choice: Choice, attempt: Attempt) -> Reply:
        reply = self.reader.read(self.background.text, choice.content, choice.ending)
        if not attempt.is_firm and self.background.may_cover_neighbours(reply.text):
            return Reply("", Flaw(MANY_LINES))
        return reply

    def faults(self, text: str) -> tuple[str, ...]:
        return self.background.faults(text)

    def is_sound(self, text: str) -> bool:
        """A weak model may answer with the term alone. Under a length limit, short is wanted."""
        found = {name for name, _ in self.checks.flaws(self.background.text, Candidate(text))}
        return found <= ({TOO_SHORT} if self.background.context.max_length else set())

    def hypotheses(self, replies: Sequence[Reply]) -> list[Hypothesis]:
        """Returns the distinct translations: the fewest faults first, then the most frequent."""
        flaws = tuple(dict.fromkeys(reply.flaw for reply in replies if reply.flaw))
        if not (texts := Counter(reply.text for reply in replies if reply.text)):
            return [Hypothesis("", flaws=(*flaws, Flaw(MISSING)))]
        flaws = tuple(Flaw(name, detail or OTHER_SAMPLE) for name, detail in flaws)
        ranked = sorted(texts, key=lambda text: (len(self.faults(text)), -texts[text]))
        return [Hypothesis(text, flaws=flaws) for text in ranked]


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
