"""What raters are asked: the two judgements of Freitag et al. (2020), or ESA (Kocmi et al., 2024).

ESA is error span annotation: the rater marks the errors in a translation, and then scores it.
"""

from typing import Literal, NamedTuple

from paratune.corpus.tables.sheets import SheetColumn

Protocol = Literal["pairwise", "esa"]
Aspect = Literal["fluency", "quality", "esa"]
ASPECTS: dict[Protocol, tuple[Aspect, ...]] = {"pairwise": ("fluency", "quality"), "esa": ("esa",)}
ITEM, RATER = SheetColumn("item", 15), SheetColumn("rater", 12)
SAVED = "saved"  # A page writes the time of saving into this column of its file.
SOURCE = SheetColumn("source", 50)
SIDES = SheetColumn("translation A", 55), SheetColumn("translation B", 55)
EMPTY_CELL = "[empty translation]"  # A blank cell would look like a fault of the sheet.
SEVERITIES = ("minor", "major")
_SCALE = tuple(map(str, range(7)))


class Judgement(NamedTuple):
    title: str
    instructions: tuple[str, ...]
    shown: tuple[SheetColumn, ...]
    answers: tuple[SheetColumn, ...]
    anchors: tuple[tuple[int, str], ...] = ()  # A page shows these points beside its scale.

    def top_score(self) -> int:
        return self.anchors[-1][0]


JUDGEMENTS: dict[Aspect, Judgement] = {
    "fluency": Judgement(
        "Fluency",
        (
            "Which of the two reads more like a text that a native speaker would write? Judge "
            "only the language: grammar, word choice and flow.",
            "Answer A, B or tie. Which system stands on which side changes at random.",
        ),
        SIDES,
        (SheetColumn("better", 9, ("A", "B", "tie")),),
    ),
    "quality": Judgement(
        "Quality",
        (
            "Rate each translation of the source from 0 to 6. Give 6 if meaning and grammar are "
            "perfect, 4 if most of the meaning is there with few mistakes, 2 if some of the "
            "meaning is there, and 0 for nonsense or none of the meaning.",
            "Use 1, 3 and 5 for what lies between. Which system stands on which side changes at "
            "random.",
        ),
        (SOURCE, *SIDES),
        (SheetColumn("score A", 9, _SCALE), SheetColumn("score B", 9, _SCALE)),
        ((0, "nonsense"), (2, "some meaning"), (4, "most meaning"), (6, "perfect")),
    ),
    "esa": Judgement(
        "Errors and score",
        (
            "First mark each error in the translation. Tap or click its first word and its last, "
            "or drag across them. The rough place is enough.",
            "An error is minor if the reader still gets the right meaning, as with awkward "
            "wording or a slip in grammar. It is major if it misleads the reader or makes the "
            "text hard to follow.",
            "If the translation leaves out something that the source says, mark “missing” at its "
            "end as a minor or major error.",
            "Then score the whole translation from 0 to 100. Give 0 if hardly any of the meaning "
            "is there, 33 if much is lost or garbled, 66 if most is there with few mistakes, and "
            "100 if meaning and language are perfect. Any number between is welcome.",
            "The translations of one source follow each other in random order. A few practice "
            "items come first.",
        ),
        (SOURCE, SheetColumn("translation", 55)),
        (SheetColumn("score", 9), SheetColumn("errors", 30)),
        ((0, "no meaning"), (33, "some meaning"), (66, "most meaning"), (100, "perfect")),
    ),
}
