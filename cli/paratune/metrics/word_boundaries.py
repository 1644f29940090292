"""What BLEU, chrF and TER share with sacreBLEU: its tokenisers by language, and signatures."""

from collections.abc import Sequence
from typing import Any

from paratune.errors import InputError
from paratune.metrics.metric import MetricSettings, Streams, Tokeniser
from paratune.text.languages import is_language, primary_language
from paratune.text.words import unspaced_share
from paratune.warning import ScoreWarning, warn

_TOKENISER_OF_SCRIPT: dict[str | None, Tokeniser] = {
    **dict.fromkeys(["Hani", "Hans", "Hant"], "zh"),
    "Jpan": "ja-mecab",
    "Kore": "ko-mecab",
    **dict.fromkeys(["Khmr", "Laoo", "Mymr", "Thai", "Tibt"], "char"),
}
# Chinese manuals are full of Latin words, but English quotes far fewer Chinese ones than this.
_UNSPACED_SHARE = 0.2
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 500, 1000


def tokeniser_of_language(code: str | None) -> Tokeniser | None:
    """Returns None where the language is not known."""
    if code is None or not is_language(code):
        return None
    from langcodes import Language

    return _TOKENISER_OF_SCRIPT.get(Language.get(primary_language(code)).maximize().script, "13a")


class SpacingCheck:
    """Guards a metric that cuts text at spaces, and would take a Chinese clause for one word."""

    def __init__(self, title: str, settings: MetricSettings) -> None:
        self._title, self._settings, self._has_warned = title, settings, False

    def __call__(self, references: Streams) -> None:
        if self._has_warned or not any(map(_is_unspaced, references)):
            return
        problem = f"The reference is in a script without spaces, where {self._title} finds no words"
        if not (self._settings.tokenise or tokeniser_of_language(self._settings.language)):
            raise InputError(f"{problem}. Name its language, as in --tgt-lang zh.")
        message = f"{problem} with these settings. Check --tgt-lang and --tokenize."
        warn(ScoreWarning(message, metric=self._settings.name))
        self._has_warned = True


def _is_unspaced(lines: Sequence[str]) -> bool:
    sample = lines[:: len(lines) // _SAMPLED_LINES + 1]
    return unspaced_share("".join(line[:_SAMPLED_CHARACTERS] for line in sample)) > _UNSPACED_SHARE


def signature_of(metric: Any, references: int) -> str:
    """sacreBLEU learns the number of references only by scoring, so it is set here."""
    metric.num_refs = references
    return str(metric.get_signature())
