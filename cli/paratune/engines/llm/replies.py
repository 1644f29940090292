"""An LLM's replies: telling a translation from anything else, and keeping what was paid for."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, NamedTuple

from paratune.corpus.lines import one_line
from paratune.engines.flaws import CHATTY, CUT_OFF, EMPTY_REPLY, MANY_LINES, REFUSED, Flaw
from paratune.storage import usage
from paratune.storage.local import LocalPath, writing
from paratune.storage.location import Location
from paratune.storage.task import digest
from paratune.text.languages import Languages, language_name, language_tag

# A line's number, and a text that is sent for it. One line may need several texts.
Numbered = tuple[int, str]
_BLOCK = 1000  # This many neighbouring lines share a folder.
_NATURAL_ENDING = re.compile(r"stop|eos|end|complete|$")
# The prompt's template may have opened the reasoning, so a reply can hold only its end.
_END_OF_REASONING = re.compile(
    r"(?:</|\[/|◁/)(?:\w+:)?(?:think|thinking|thought|reasoning)[>\]▷]"
    r"|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
_LEADING_TAG = re.compile(r"<[^<>\s]+>|\[THINK\]|◁think▷|```")
_TRANSLATION = (
    "translat|übersetz|tradu(?:ct|cc|ç|zi|cer)|vertal|översättn|oversættels|oversettels|käännö|"
    "tłumaczeni|překlad|preklad|prevod|prijevod|fordítás|çeviri|перевод|переклад|превод|μετάφρασ|"
    "ترجم|תרגום|अनुवाद|terjemah|bản dịch|คำแปล|翻译|翻譯|译文|譯文|翻訳|번역"
)
# A lead-in ends with a colon, and a closing note stands in brackets.
_REMARK = re.compile(r"\A[^:：]{0,200}[:：]|[(（\[][^()（）]+[)）\]]\W*\Z")
_ASSISTANT = re.compile(
    r"\A\W*(?:(?:sure|certainly|of course)[,!]|here(?: is|.s| you go)\b|as an ai\b"
    r"|(?:sorry, (?:but )?)?i(?:.m sorry| am sorry| cannot| can.t)\b)",
    re.IGNORECASE,
)


class Reply(NamedTuple):
    text: str  # It is one line, and empty if there is a flaw.
    flaw: Flaw | None = None


def ending_flaw(ending: str) -> Flaw | None:
    """Returns why a reply with this finish_reason is incomplete, if it is."""
    if _NATURAL_ENDING.match(ending):
        return None
    return Flaw(CUT_OFF) if "length" in ending or "max_" in ending else Flaw(REFUSED, ending)


def without_reasoning(content: str, source: str) -> str:
    """Closing tags that the source has too belong to the answer."""
    ends = [found.end() for found in _END_OF_REASONING.finditer(content)]
    surplus = len(ends) - len(_END_OF_REASONING.findall(source))
    return content[ends[surplus - 1] :] if surplus > 0 else content


class ReplyReader:
    """Judges a reply against its source, so that a true translation of a preamble survives."""

    def __init__(self, languages: Languages | None) -> None:
        from langcodes import Language

        self._names: set[str] = set()  # The target language's, in English and in both languages.
        if languages:
            tags = "en", language_tag(languages.source), language_tag(languages.target)
            self._names = {language_name(languages.target).partition(" (")[0]}
            with suppress(ValueError):  # A user's own label is no language tag.
                target = Language.make(Language.get(tags[-1]).language)
                self._names |= set(map(target.display_name, tags))
        self._into_english = not languages or "English" in self._names
        # A name counts only as a label: "German:" is one, and "the German minister said:" is not.
        self._names_pattern = "|".join(map(re.escape, sorted(self._names))) or "(?!)"

    def read(self, source: str, content: str, ending: str) -> Reply:
        """Returns the translation in `content`, or else the reason why there is none.

        Args:
            source: The text that the model was asked to translate.
            content: The model's whole message.
            ending: The server's finish_reason, in lower case.
        """
        if flaw := ending_flaw(ending):
            return Reply("", flaw)
        content = without_reasoning(content, source)
        lines = [text for line in content.splitlines() if (text := one_line(line).strip())]
        text = " ".join(lines)
        if not lines or len(lines) > len(source.splitlines()):
            return Reply("", Flaw(MANY_LINES if lines else EMPTY_REPLY))
        return Reply("", Flaw(CHATTY)) if self._is_chatty(source, text) else Reply(text)

    def _is_chatty(self, source: str, text: str) -> bool:
        """Tells whether the reply speaks about its task where the source does not.

        "Here is the translation: Hallo" is chatty for "Hello". "Hier ist die Übersetzung: Hallo"
        is not for "Here is the translation: hello".
        """

        def adds(pattern: str) -> bool:
            in_text, in_source = (len(re.findall(pattern, t, re.I)) for t in (text, source))
            return in_text > in_source

        if (tag := _LEADING_TAG.match(text)) and tag[0] not in source:
            return True
        if not self._into_english:
            opening = _ASSISTANT.match(text)
            if opening and opening[0].casefold() not in source.casefold():
                return True
            if re.search(r"\btranslat(?:e|es|ed|ing|ion)\b", text) and adds(_TRANSLATION):
                return True
        if not adds(r"[:：(（\[]"):
            return False
        label = rf"[^:：]*(?:{self._names_pattern})\W{{0,4}}[:：]"
        if re.match(label, text, re.I) and adds(self._names_pattern):
            return True
        remarks = " ".join(_REMARK.findall(text))
        return bool(re.search(_TRANSLATION, remarks, re.I)) and adds(_TRANSLATION)


class ReplyStore:
    """Holds the replies for one task, by line and text, so that any split into shards finds them.

    A bucket cannot append to a file. So each response is stored at once in a file of its own, and
    `compact` later merges those files.
    """

    def __init__(self, state: Location) -> None:
        self._folder = state / "replies"
        self._loose: list[tuple[Location, int, list[Reply]]] = []

    def load(self, lines: Collection[Numbered]) -> dict[Numbered, list[Reply]]:
        wanted = {_key(line): line for line in lines}
        found = defaultdict[Numbered, list[Reply]](list)
        for block in {number // _BLOCK for number, _ in lines}:
            for name, replies in sorted(self._responses(block).items()):
                if line := wanted.get(name.rpartition("-")[0]):
                    found[line] += [Reply(text, flaw and Flaw(*flaw)) for text, flaw in replies]
        return found

    def add(self, line: Numbered, earlier: int, replies: list[Reply]) -> None:
        """`earlier` is how many replies the line had before these."""
        name, block = f"{_key(line)}-{earlier:06}", line[0] // _BLOCK
        self._loose.append((self._write(block, name, {name: replies}), block, replies))

    def compact(self, pool: Executor) -> None:
        blocks = defaultdict[int, dict[str, object]](dict)
        for file, block, replies in self._loose:
            blocks[block][file.name.removesuffix(".json")] = replies
        for block, responses in blocks.items():
            self._write(block, digest(responses), responses)
        list(pool.map(lambda loose: loose[0].delete(), self._loose))
        self._loose.clear()

    def forget(self, numbers: Collection[int]) -> None:
        """Deletes the replies for these lines, so that they are asked for again."""
        for block in {number // _BLOCK for number in numbers}:
            responses, folder = self._responses(block), self._folder / str(block)
            kept = {n: r for n, r in responses.items() if int(n.partition("-")[0]) not in numbers}
            if kept != responses:
                merged = self._write(block, digest(kept), kept)
                for name in set(folder.names()) - {merged.name}:
                    (folder / name).delete()

    def dump(self) -> Iterator[str]:
        """Yields all replies and what they have cost as lines of JSON, which `restore` reads."""
        if ledger := usage.current():
            yield json.dumps([usage.FOLDER, ledger.total()])
        for block in sorted(map(int, self._folder.names())):
            yield json.dumps([block, self._responses(block)], sort_keys=True)

    def restore(self, lines: Iterable[str]) -> None:
        for block, content in map(json.loads, lines):
            if block != usage.FOLDER:
                self._write(int(block), "restored", content)
            elif ledger := usage.current():
                ledger.carry(content)

    def _responses(self, block: int) -> dict[str, Any]:
        # A kill during `compact` leaves a response in two files, so responses go by their names.
        responses: dict[str, Any] = {}
        folder = self._folder / str(block)
        for name in (name for name in folder.names() if name.endswith(".json")):
            responses |= json.loads((folder / name).read_if_present() or "{}")
        return responses

    def _write(self, block: int, name: str, responses: dict[str, Any]) -> Location:
        """Only the owner may read replies, since they tell what the private input said."""
        if isinstance(self._folder, LocalPath):
            with writing(self._folder):
                self._folder.path.mkdir(0o700, parents=True, exist_ok=True)
        file = self._folder / str(block) / f"{name}.json"
        file.write(json.dumps(responses).encode())
        if isinstance(file, LocalPath):
            file.path.chmod(0o600)
        return file


def _key(line: Numbered) -> str:
    number, text = line
    return f"{number}-{digest(text)[:12]}"
