"""Counts how often t5-small breaks placeholders and tags, and how often protection must fall back.

Start it as `python -m benchmarks.protection`. It reads the German messages of git and GLib from
/usr/share/locale.
"""

import os
import random
import re
from collections import Counter
from pathlib import Path

import polib
import sacrebleu

from paratune.corpus.texts import Text
from paratune.engines.flaws import CODES_LOST, UNTRANSLATED
from paratune.engines.loading import open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.text.languages import Languages
from paratune.text.markup import find_codes

DATA, SAMPLE = Path(os.environ["PARATUNE_DATA"]), 100
Pairs = list[tuple[str, str]]


def codes(text: str) -> Counter[str]:
    return Counter(code.text for code in find_codes(text))


def words(text: str) -> str:
    """Leaves the codes out, since copying them would raise chrF by itself."""
    for code in codes(text):
        text = text.replace(code, "")
    return text


def symfony() -> Pairs:
    file = Text(str(DATA / "formats/validators.de.xlf"))
    return [pair for pair in zip(file.lines("source"), file.lines(), strict=True) if codes(pair[0])]


def gettext() -> Pairs:
    files = (polib.mofile(f"/usr/share/locale/de/LC_MESSAGES/{n}.mo") for n in ("git", "glib20"))
    pairs = [(entry.msgid.strip(), entry.msgstr.strip()) for file in files for entry in file]
    usable = [(s, t) for s, t in pairs if t and "%" in s and "\n" not in s and len(s.split()) > 3]
    return random.Random(0).sample(usable, SAMPLE)


def tagged_news() -> Pairs:
    """Puts a link around one to three words of each sentence, from a random long word on."""
    chance, pairs = random.Random(0), []
    sides = (Text(str(DATA / f"wmt/txt/newstest2018-ende.{code}")).lines() for code in ("en", "de"))
    usable = [pair for pair in zip(*sides, strict=True) if re.search(r"\b[A-Za-z]{4}", pair[0])]
    for source, target in chance.sample(usable, SAMPLE):
        more = chance.randrange(3)
        phrases = list(re.finditer(rf"\b[A-Za-z]{{4,}}(?: [A-Za-z]+){{0,{more}}}", source))
        start, end = chance.choice(phrases).span()
        pairs.append(
            (f'{source[:start]}<a href="/x">{source[start:end]}</a>{source[end:]}', target)
        )
    return pairs


def main() -> None:
    runtime = Runtime(precision="int8")
    model = open_translator([Model("hf:google-t5/t5-small")], runtime, Languages("en", "de"))
    print("sample, lines, protect, lines with broken codes, fallbacks, untranslated, chrF")
    for sample in symfony, gettext, tagged_news:
        sources, references = zip(*sample(), strict=True)
        for protect in False, True:
            lists = model.translate(list(enumerate(sources)), Search(protect=protect))
            best = [found[0] for found in lists]
            broken = sum(codes(s) != codes(h.text) for s, h in zip(sources, best, strict=True))
            flaws = Counter(name for each in best for name, _ in each.flaws)
            outputs = [words(each.text) for each in best]
            chrf = sacrebleu.corpus_chrf(outputs, [list(map(words, references))]).score
            cells = len(sources), protect, broken, flaws[CODES_LOST], flaws[UNTRANSLATED]
            print(sample.__name__, *cells, f"{chrf:.1f}", sep=", ", flush=True)


if __name__ == "__main__":
    main()
