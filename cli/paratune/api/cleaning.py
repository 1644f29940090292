"""Filters sentence pairs that are held in memory."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from paratune.api.judging import Server, as_runtime
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LangidModel, LanguageCheck
from paratune.cleaning.task import Rules, judge_pairs
from paratune.corpus.arguments import Lines, as_lines, as_names
from paratune.corpus.pairs import Pair
from paratune.errors import InputError
from paratune.text.languages import Languages


class DroppedPair(NamedTuple):
    position: int  # It counts the given pairs from 0.
    source: str
    target: str
    reason: str
    score: float | None


class Cleaned(NamedTuple):
    kept: list[Pair]
    dropped: list[DroppedPair]


def clean(
    pairs: Iterable[Pair],
    src_lang: str,
    tgt_lang: str,
    *,
    langid: bool | str | os.PathLike[str] = True,
    exclude: Lines = (),
    filters: str | Iterable[str] = (),
    device: str = "auto",
    endpoint: Server = None,
    **rules: Any,
) -> Cleaned:
    """Splits (source, target) pairs into those that `paratune clean` keeps and those that it drops.

    Args:
        pairs: The sentence pairs.
        src_lang: The sources' language, as a code or a name.
        tgt_lang: The targets' language.
        langid: False for no language check, or a fastText file to use instead of the default.
        exclude: Test sentences. A pair that has one as either side is dropped.
        filters: Further filters, spelt as in `clean --filter`.
        device: Where a filter's model runs.
        endpoint: The URL of a judge's server, for the filter `quality`.
        rules: Any of `min_words`, `max_words`, `max_ratio`, `drop_copies` and `drop_duplicates`.
    """
    given = [_as_pair(pair, number) for number, pair in enumerate(pairs, 1)]
    model = None if isinstance(langid, bool) else LangidModel(os.fspath(langid))
    verdicts = judge_pairs(
        given,
        Languages(src_lang, tgt_lang),
        rules=Rules(**rules),
        held_out=HeldOut(sentences=tuple(as_lines(exclude, "the excluded sentences"))),
        language_check=LanguageCheck(model) if langid else None,
        filters=tuple(as_names(filters)),
        runtime=as_runtime(device, endpoint),
    )
    cleaned = Cleaned([], [])
    for position, (pair, (reason, score)) in enumerate(zip(given, verdicts, strict=True)):
        if reason:
            cleaned.dropped.append(DroppedPair(position, *pair, reason, score))
        else:
            cleaned.kept.append(pair)
    return cleaned


def _as_pair(pair: Pair, number: int) -> Pair:
    sides = as_lines(pair, f"pair {number:,}")
    if len(sides) != 2:
        raise InputError(
            f"Pair {number:,} must be a source and a target, but has {len(sides)} items."
        )
    return sides[0], sides[1]
