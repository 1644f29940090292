"""Decides from an identifier's probabilities whether lines are in the wanted language.

The likeliest label alone is a poor guide: lid.176 calls most Bosnian lines Croatian or Serbian. So
a related language counts as the wanted one if it is the likeliest on many lines of the text.
"""

from typing import TYPE_CHECKING, Any

from paratune.text.languages import primary_language

if TYPE_CHECKING:
    from numpy.typing import NDArray

# These languages are written so much alike that an identifier can be sure of the wrong one.
_VARIETIES = (
    "bs hr sr",
    "id ms",
    "no nn",
    "wuu yue zh",
    "az azb",
    "ar acm aeb ajp apc ars ary arz",
)
# An identifier mistakes these for one another too, but then it also gives the right one a chance.
_FAMILIES = (
    "bg bs hr mk sl sr",  # South Slavic
    "be bg mk ru rue sr uk",  # Slavic in Cyrillic
    "cs dsb hsb pl sk szl",  # West Slavic
    "da fo is nn no sv",  # North Germanic
    "af bar de frr fy gsw lb li nds nl pfl vls",  # continental West Germanic
    "an ast cbk es gl mwl pt",  # Iberian Romance
    "ca es fr oc wa",  # Gallo-Romance and its neighbour
    "co egl fur it lij lmo nap pms rm sc scn vec",  # the Romance languages of Italy and the Alps
    "br cy kw",  # Brittonic
    "ga gd gv",  # Goidelic
    "et fi vep",  # Finnic
    "lt ltg lv",  # Baltic
    "az crh tk tr uz",  # Turkic in Latin script
    "ba kk krc ky tt",  # Kipchak
    "bua mn xal",  # Mongolic
    "azb ckb fa lrc mzn ps",  # Iranian in Arabic script, and Azerbaijani as written in Iran
    "awa bho dty gom hi hne mag mai mr ne new sa",  # the languages written in Devanagari
    "as bn bpy",  # the languages written in Bengali script
    "lah sd ur",  # Indo-Aryan in Arabic script
    "id jv min ms su",  # Indonesian and its neighbours
    "bik ceb fil ilo pam war",  # Philippine
    "ka xmf",  # Kartvelian
    "nd ss xh zu",  # Nguni
    "nso st tn",  # Sotho-Tswana
    "rn rw",  # Rwanda-Rundi
)


def varieties(language: str) -> list[str]:
    return sorted(_grouped_with(language, _VARIETIES))


def relatives(language: str) -> list[str]:
    """Returns the related languages that are not among its varieties."""
    return sorted(_grouped_with(language, _FAMILIES) - _grouped_with(language, _VARIETIES))


def _grouped_with(language: str, groups: tuple[str, ...]) -> set[str]:
    members = (group.split() for group in groups)
    return {code for group in members if language in group for code in group} - {language}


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
