"""What studies and paraphrases share: dividing the work, and knowing a text when it comes back."""

import re
import unicodedata
from itertools import pairwise
from typing import TypeVar

from paratune.errors import InputError

T = TypeVar("T")


def shares(stem: str, items: list[T], people: int, overlap: int = 1) -> dict[str, list[T]]:
    """Gives each item to `overlap` people, in shares of nearly equal size, and names each share."""
    if people > len(items) * overlap:
        raise InputError(f"{len(items)} items are too few to divide among {people} people.")
    given: list[list[T]] = [[] for _ in range(people)]
    if overlap == 1:
        bounds = pairwise(len(items) * person // people for person in range(people + 1))
        given = [items[start:end] for start, end in bounds]
    else:
        for item, team in zip(items, _teams(len(items), people, overlap), strict=True):
            for person in team:
                given[person].append(item)
    return {f"{stem}-{n:0{len(str(people))}}": share for n, share in enumerate(given, 1)}


def _teams(count: int, people: int, size: int) -> list[list[int]]:
    """Picks the least busy people for each item, and among them those who have met least often.

    With fixed teams, agreement could not show which rater differs from the others.
    """
    met = [[0] * people for _ in range(people)]  # The diagonal counts each person's own items.
    teams = []
    for _ in range(count):
        team: list[int] = []
        while len(team) < size:
            others = (person for person in range(people) if person not in team)
            team.append(min((met[p][p], sum(met[p][q] for q in team), p) for p in others)[2])
        for person in team:
            for other in team:
                met[person][other] += 1
        teams.append(team)
    return teams


def letters(text: str) -> str:
    """Keeps only letters and digits, since a spreadsheet may change spaces and punctuation."""
    unescaped = re.sub("_x[0-9A-Fa-f]{4}_", "", text)  # In a workbook this is one character.
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", unescaped).casefold()))


def has_more_question_marks(original: str, cell: str) -> bool:
    """A legacy code page saves each letter that it lacks as ?, so Wałęsa becomes Wa??sa."""
    return cell.count("?") > len(re.findall("[?？؟\u037e]", original))
