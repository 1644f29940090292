"""Cuts texts that are too long for a network in two, at places that correspond."""

import re
from collections.abc import Sequence

from paratune.text.sentences import split_sentences


def halves(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the first and the second half of each text, such as a source and its translations.

    Each is cut near its middle, between sentences if it can be. Of those places, it takes the ones
    that lie at the most similar shares of their texts, since they likely end the same sentence.
    """
    places = [_places(text) for text in texts]

    def nearest(share: float) -> list[float]:
        return [min(own, key=lambda place: abs(place - share)) for own in places]

    def misfit(shares: list[float]) -> float:
        return max(shares) - min(shares) + abs(shares[0] - 0.5) / 20

    shares = min(map(nearest, places[0]), key=misfit)
    cuts = [(text, round(share * len(text))) for text, share in zip(texts, shares, strict=True)]
    return [text[:cut].strip() for text, cut in cuts], [text[cut:].strip() for text, cut in cuts]


def _places(text: str) -> list[float]:
    """Returns up to 20 places in the middle half of the text, as shares of its length."""
    ends = [0]
    for sentence in split_sentences(text):
        ends.append(text.find(sentence, ends[-1]) + len(sentence))
    for cuts in (ends, [space.start() for space in re.finditer(" ", text)]):
        if shares := [cut / len(text) for cut in cuts if len(text) < 4 * cut < 3 * len(text)]:
            return sorted(shares, key=lambda share: abs(share - 0.5))[:20]
    return [0.5]
