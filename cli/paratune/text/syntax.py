"""What a message's format makes special: its directives, and the signs that must be escaped.

A PO file declares the format in a flag such as c-format. Without one, the message's own codes show
it: beside `%s` a percent sign must be `%%`, and beside `<b>` an ampersand must be `&amp;`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paratune.text.markup import Role, flat_codes

# These find what `find_codes` would take for prose. The group `ordered` is filled in turn.
_CONVERSION = (
    r"(?:[-+#0,(I]|'[^A-Za-z]?)*+[\d*$]*(?:\.[\d*$]*)?(?:<PRI\w+>|[hlLqjzZtv]{0,2}[A-Za-z@])"
)
_PRINTF = re.compile(
    rf"%(?:%|\d+%|\{{\w+\}}|(?:\([^()]*\)|<\w+>|\[\d+\]|\d+[$:])[ ]?{_CONVERSION})"
    # xgettext reads "100% sure" as the directive "% s", which the translation must then have.
    rf"|(?P<ordered>%(?:{_CONVERSION}|[ ]+{_CONVERSION}[a-z]*|\|[^|]*\||[<>']))|%\d"
)
_ONLY_IN_PRINTF = re.compile(rf"%%|%(?!L?n)(?:\(\w+\)|<\w+>)?{_CONVERSION}")  # Not Qt's %1 or %n.
_QT = re.compile(r"%L?(?:\d+|n)")
_SHELL = re.compile(r"\$[A-Za-z_]\w*", re.ASCII)
_LISP = re.compile(r"(?P<ordered>~(?:[-+\d,#vV:@]|'.)*(?s:.))")
_QUOTED = re.compile(r"(?<!')'[{}#<][^']*'(?!')")  # In Java and ICU, '{0}' is literal text.
_JAVA_QUOTE = re.compile(r"''|'((?:''|[^'])*+)('?)")
# Each row has the formats' names, their directives, and the signs that they write twice.
_FAMILIES = (
    (
        "c objc python java-printf javascript php perl ruby awk lua go d ocaml tcl boost elisp "
        "librep object-pascal modula2 smalltalk ycp gcc-internal gfc-internal",
        _PRINTF,
        "%",
    ),
    ("python-brace csharp c-sharp c++ rust", None, "{}"),
    ("java icu icu-message", _QUOTED, "'"),
    ("qt qt-plural kde kde-kuit", _QT, ""),
    ("sh", _SHELL, ""),
    ("lisp scheme", _LISP, "~"),
)
_SPECIAL = {"%": "%", "$": "$", "<": "<>&", "&": "<>&"}  # These are by a code's first sign.
_DOUBLED_APOSTROPHE = re.compile(r"\w''\w|''\{")


def as_java_reads(text: str) -> str:
    """Spells a message with a lone apostrophe properly: `Can''t see '{0}'` for `Can't see {0}`.

    To Java that apostrophe starts a quotation, in which a placeholder is only text.
    """

    def spelt(quote: re.Match[str]) -> str:
        if quote[1] is None or quote[1].startswith(("{", "}")):
            return quote[0]
        return "''" + re.sub(r"\{[^{}]*\}", r"'\g<0>'", quote[1]) + 2 * quote[2]

    return _JAVA_QUOTE.sub(spelt, text)


class Syntax(NamedTuple):
    directives: tuple[re.Pattern[str], ...]
    reserved: frozenset[str]  # A translation must not add any of these texts.
    escapes: Mapping[str, str]  # It may add these signs, which are then written so.
    may_be_icu: bool  # Then the apostrophe of the French l'{name} would make the placeholder text.

    @classmethod
    def of(
        cls, text: str, flags: Sequence[str] = (), patterns: Sequence[re.Pattern[str]] = ()
    ) -> "Syntax":
        """`flags` declare the message's formats, and `patterns` find the user's own codes."""
        names = {flag.removesuffix("-format") for flag in flags}
        families = [family for family in _FAMILIES if names.intersection(family[0].split())]
        directives = tuple(pattern for _, pattern, _ in families if pattern)
        codes = list(flat_codes(text, [*patterns, *directives]))
        texts = [code.text for code in codes]
        signs = {sign for each in texts if each != "&&" for sign in _SPECIAL.get(each[0], "")}
        signs |= {"#" for code in codes if code.is_plural}

        def is_in_words(sign: str) -> bool:
            return text.count(sign) > "".join(texts).count(sign)

        doubled = "".join(own for _, _, own in families)
        is_printf = any(map(_ONLY_IN_PRINTF.fullmatch, texts))
        if flags and not is_printf:
            signs.discard("%")
        # If the source has the bare sign itself, it stays reserved: the count must not grow.
        if not flags and is_printf and not is_in_words("%"):
            doubled += "%"
        if not flags and "{" in text and _DOUBLED_APOSTROPHE.search(text):
            doubled += "'" * (text.count("'") == 2 * text.count("''"))
        escapes = {sign: 2 * sign for sign in doubled}
        if "&" in signs and "&amp;" not in texts and not is_in_words("&"):
            escapes["&"] = "&amp;"
        # Java reads the branches of a choice twice, so only a curly apostrophe is safe in all.
        if "'" in escapes and re.search(r",\s*choice\s*,", text):
            escapes["'"] = "’"
        reserved = {*(code.text for code in codes if code.role != Role.BREAK), *signs}
        reserved -= {*escapes, *escapes.values()}
        may_be_icu = not flags and "'" not in escapes and not re.search("'[{#]", text)
        return cls(directives, frozenset(reserved), escapes, may_be_icu)

    def unescaped(self, words: str) -> str:
        """Takes text without codes, from a source or from an LLM that has escaped it already."""
        for sign in self.escapes:
            words = words.replace("&amp;" if sign == "&" else 2 * sign, sign)
        return words

    def escaped(self, words: str, next_code: str = "") -> str:
        if self.may_be_icu and words.endswith("'") and next_code.startswith(("{", "#")):
            words = words[:-1] + "’"
        return words.translate(str.maketrans(dict(self.escapes)))
