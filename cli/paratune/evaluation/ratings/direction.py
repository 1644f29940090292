"""Decides whether a higher or a lower number is better in a table of scores."""

import re
from collections.abc import Iterable, Sequence
from statistics import median

from paratune.errors import InputError

# Each matches whole words of a name, which digits and punctuation end too: MetricX-23-QE, seg_ter.
_ERRORS = re.compile(r"\b(metric ?x\w*|h?ter|[wc]er|perplexity|ppl)\b")
# People publish these either way round: MQM as a sum of penalties, or as 100 minus it.
_EITHER = re.compile(r"\b(mqm|errors?|penalt(y|ies)|loss|distance|edits|rank)\b")
_QUALITY = re.compile(
    r"\b(\w*(bleu|chrf|comet|kiwi|bert|prism|gemba|meteor|yisi|labse)\w*|similarity|quality"
    r"|adequacy|fluency|accuracy|da|esa|sqm)\b"
)
_METRICX_WORST = 26  # Its scores may pass the end of its scale a little.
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
    for words in map(_words, names):
        if found := _ERRORS.search(words):
            if found[0].startswith("metric") and max(scores) > _METRICX_WORST:
                raise _in_doubt(names, "MetricX ends at 25, so these scores have been rescaled")
            return is_negated
        if (found := _EITHER.search(words)) and sum(scores) > 0:
            raise _in_doubt(names, f"'{found[0]}' suggests errors, but may have been turned round")
        if _QUALITY.search(words):
            return True
    if not is_negated and _pile_up_at_zero(scores):
        raise _in_doubt(names, "most of its scores are near 0, as counts of errors are")
    return True


def names_a_metric(name: str) -> bool:
    return any(pattern.search(_words(name)) for pattern in (_ERRORS, _EITHER, _QUALITY))


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]+", " ", name.casefold())


def _pile_up_at_zero(scores: list[float]) -> bool:
    """Most translations are good, so errors crowd the lowest quarter of a scale from 0."""
    is_scale = len(scores) >= _ENOUGH_SCORES and len(set(scores)) > 2
    return is_scale and min(scores) > -max(scores) / 20 and median(scores) < max(scores) / 4


def _in_doubt(names: Sequence[str], reason: str) -> InputError:
    return InputError(
        f"It is not clear whether higher is better in '{names[0]}': {reason}. "
        "Say which it is, with --lower-is-better or --higher-is-better."
    )
