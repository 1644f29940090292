"""Decides from an identifier's probabilities whether lines are in the wanted language.

The likeliest label alone is a poor guide: lid.176 calls most Bosnian lines Croatian or Serbian. So
a related language counts as the wanted one if it is the likeliest on many lines of the text.
"""

from typing import TYPE_CHECKING, Any

from paratune.cleaning.relatives import relatives, varieties
from paratune.text.languages import primary_language

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A line's evidence is a row of numbers: the top label's probability, that label's position among
# the rule's languages (or -1), and the probability of each of those languages.
TOP, POSITION, OWN = 0, 1, 2
UNSURE = 0.35  # The identifier is unsure of a line if no language reaches this probability.

# These are shares of a line's top probability.
_ENOUGH = 0.25  # The wanted language needs this much.
_HESITATION = 0.02  # If the wanted language has less, the line really is in the related one.

# These are shares of the text's lines.
_OFTEN_ON_TOP = 0.02  # A related language counts if it is the likeliest on this many.
_OFTEN_UNSURE = 0.05  # The identifier is weak on such a text, so its unsure lines are all kept.

_CHANCE_LEAD = 5  # In a short text, a related language can be on top this much more by chance.


class LanguageRule:
    def __init__(self, language: str, other_side: str = "", threshold: float = 0.0) -> None:
        own, other = primary_language(language), primary_language(other_side)
        # Untranslated text is common, so the other side's language never counts as a relative.
        self.languages = [own, *varieties(own), *(code for code in relatives(own) if code != other)]
        self.width = OWN + len(self.languages)
        self.plain = [1.0, 0.0, 1.0] + [0.0] * (self.width - 3)  # The evidence on a sure line.
        self._first_relative, self._threshold = 1 + len(varieties(own)), threshold

    def could_pass(self, evidence: "NDArray[Any]") -> "NDArray[Any]":
        """Tells which lines would pass in the text that is most favourable to them."""
        return self._passes(evidence, self._support(evidence, True), spare_unsure=True)

    def passes(self, evidence: "NDArray[Any]", total: int) -> "NDArray[Any]":
        """Tells which lines pass. The text has `total` lines, and the others plainly pass."""
        support = self._support(evidence, self._counted(evidence, total))
        unsure = ((evidence[:, TOP] < UNSURE) & (support < UNSURE)).sum()
        return self._passes(evidence, support, spare_unsure=unsure >= _OFTEN_UNSURE * total)

    def _counted(self, evidence: "NDArray[Any]", total: int) -> "NDArray[Any]":
        """Tells which of the rule's languages count as the wanted one in this text."""
        import numpy as np

        on_top = np.bincount(evidence[:, POSITION].astype(int) + 1, minlength=self.width - 1)[1:]
        counted: NDArray[Any] = on_top >= _OFTEN_ON_TOP * total
        counted[0] = True
        # If a relative is on top more often than the wanted language, the text is in the relative.
        first = self._first_relative
        own_lines = total - len(evidence) + on_top[:first].sum()
        counted[first:] &= on_top[first:] <= own_lines + _CHANCE_LEAD
        return counted

    def _support(self, evidence: "NDArray[Any]", counted: Any) -> "NDArray[Any]":
        """Sums the probabilities of the languages that count as the wanted one."""
        probabilities = evidence[:, OWN:] * counted
        own = probabilities[:, : self._first_relative].sum(1)
        related = probabilities[:, self._first_relative :].sum(1)
        support: NDArray[Any] = own + related * (own >= _HESITATION * evidence[:, TOP])
        return support

    def _passes(
        self, evidence: "NDArray[Any]", support: "NDArray[Any]", spare_unsure: bool
    ) -> "NDArray[Any]":
        top = evidence[:, TOP]
        passes: NDArray[Any] = (support >= _ENOUGH * top) | (spare_unsure & (top < UNSURE))
        passes &= evidence[:, OWN] >= self._threshold
        return passes
