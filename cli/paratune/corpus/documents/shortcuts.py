"""A menu's shortcut mark, as in `_Open`, `E&xit` or `~Print`, would spoil its word for a model."""

import re
from typing import NamedTuple

import regex

from paratune.text.markup import without_codes
from paratune.text.morphology import morphology_of

_LONGEST = 100  # A text with more characters is no label.
_MARK = re.compile(r"(?<!&)&(?=[^\W_])|(?<!_)_(?=[^\W_])|(?<!~)~(?=[^\W\d_])")
# The word has nothing else that an identifier, a path or a formula would have.
_WORD = re.compile(r"""(?<![^\s("'“\0])(?:[^\W_]+[-/])?([^\W_]*)([&_~])([^\W_]+)(?![\w=(]|\.\w)""")
_APPENDED = re.compile(r" ?\(([&_~])([A-Za-z0-9])\)")
_WITHOUT_KEYS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")


class Shortcut(NamedTuple):
    mark: str
    key: str

    def placed_in(self, text: str) -> str:
        """Marks the same key if the translation has it, or else its first letter.

        No single key types a Chinese, Japanese or Korean character, so these get `開く(_O)`.
        """
        text, tab, keys = text.partition("\t")  # As in `Copy<TAB>Ctrl+C`.
        return self._marked(text) + tab + keys

    def _marked(self, text: str) -> str:
        words = without_codes(text)
        # The translation's own & or _ is doubled, so that it is no mark.
        text = "".join(c * (2 if w == self.mark else 1) for c, w in zip(text, words, strict=True))
        words = words.replace(self.mark, 2 * self.mark)
        if _WITHOUT_KEYS.search(words):
            end = len(text.rstrip(".…:： \n"))
            return f"{text[:end]}({self.mark}{self.key.upper()}){text[end:]}"
        for wanted in (rf"\b{self.key}", self.key, r"[^\W_]"):
            if found := re.search(wanted, words, re.IGNORECASE):
                return text[: found.start()] + self.mark + text[found.start() :]
        return text


def without_shortcut(text: str, language: str) -> tuple[str, Shortcut | None]:
    """Returns `File` for `Fi_le`, and its shortcut. `R&D`, `user_name` and `&amp;` have none."""
    label = text.strip()
    if len(label) > _LONGEST or "\n" in label or not _MARK.search(label):
        return text, None
    words = without_codes(text)
    if found := _APPENDED.search(words):
        return text[: found.start()] + text[found.end() :], Shortcut(found[1], found[2])
    if words.lstrip()[0].islower():  # "cannot find _start" is a compiler's message.
        return text, None
    for found in _WORD.finditer(words):
        before, mark, after = found.groups()
        if _MARK.findall(words).count(mark) != 1:
            continue
        if not before or _is_one_word(before, mark, after, language):
            plain = text[: found.start(2)] + text[found.end(2) :]
            return plain.replace("&&", "&") if mark == "&" else plain, Shortcut(mark, after[0])
    return text, None


def _is_one_word(before: str, mark: str, after: str, language: str) -> bool:
    """Tells `Pre_view`, `a_ll` and `U_RL` from `user_id`, `file_name`, `LC_ALL` and `AT&T`."""
    word, knows = before + after, morphology_of(language, False).knows
    if word.isupper():
        return len(word) <= 4 if mark == "_" else word in ("OK", "URL", "PDF", "HTML", "ID")
    if not word.isalpha() or not after.islower():
        return False
    if before[0].isupper():
        return True
    # In running text, an underscore between two whole words makes an identifier.
    return knows(word) and not (mark == "_" and min(len(before), len(after)) > 3)
