"""Decides whether a higher or a lower number is better in a table of scores."""

import re
from collections.abc import Iterable, Sequence
from statistics import median

from paratune.errors import InputError

# Each matches whole words of a name, which digits and punctuation end too: MetricX-23-QE, seg_ter.
_ERRORS = re.compile(
    r"\b(x?metric ?x\w*|h?ter|[wc]er|errors?|penalt(y|ies)|loss|distance|perplexity|ppl)\b"
)
_QUALITY = re.compile(
    r"\b(\w*(bleu|chrf|comet|kiwi|bert|prism|gemba|meteor|yisi|labse)\w*|similarity|quality"
    r"|adequacy|fluency|accuracy|da|esa|sqm)\b"
)
_MQM = re.compile(r"\bmqm\b")
_ENOUGH_SCORES = 20  # Fewer do not show how the scores are distributed.


def higher_is_better(
    names: Sequence[str], values: Iterable[float | None], said: bool | None = None
) -> bool:
    """Returns a table's direction, and refuses a table that leaves it in doubt.

    Args:
        names: What the user, the table's header and its file call the scores. The first name
            of a known metric counts.
        values: All of the table's scores, with None for a missing one.
        said: The direction that the user has stated, which always holds.
    """
    if said is not None:
        return said
    scores = [value for value in values if value is not None] or [0.0]
    is_negated = sum(scores) < 0  # WMT publishes errors negated, so that higher is better.
    for words in (re.sub(r"[\W\d_]+", " ", name.casefold()) for name in names):
        if _ERRORS.search(words):
            return is_negated
        if _MQM.search(words) and not is_negated and any(scores):
            raise _in_doubt(names, "MQM scores above 0 may count errors, or be 100 minus them")
        if _QUALITY.search(words):
            return True
    if not is_negated and _pile_up_at_zero(scores):
        raise _in_doubt(names, "most of its scores are near 0, as counts of errors are")
    return True


def _pile_up_at_zero(scores: list[float]) -> bool:
    """Most translations are good, so errors crowd the lowest quarter of a scale from 0."""
    is_scale = len(scores) >= _ENOUGH_SCORES and len(set(scores)) > 2
    return is_scale and min(scores) > -max(scores) / 20 and median(scores) < max(scores) / 4


def _in_doubt(names: Sequence[str], reason: str) -> InputError:
    return InputError(
        f"It is not clear whether higher is better in '{names[0]}': {reason}. "
        "Say which it is, with --lower-is-better or --higher-is-better."
    )
