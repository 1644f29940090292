"""Warns about segments that were too long for a metric's network."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from paratune.warning import ScoreWarning, warn

# This counts the segments by the metric's name, its limit in tokens, and whether they exceeded it.
_counts: ContextVar[Counter[tuple[str, int, bool]] | None] = ContextVar("segments", default=None)


@contextmanager
def counting_truncations() -> Iterator[None]:
    """Holds the warnings back, so that work which is done in many parts ends with one total."""
    counts = Counter[tuple[str, int, bool]]()
    token = _counts.set(counts)
    try:
        yield
    finally:
        _counts.reset(token)
        for (metric, limit, exceeded), count in counts.items():
            if exceeded:
                _warn(metric, limit, count, count + counts[metric, limit, False])


def note_truncations(metric: str, limit: int, truncated: int, scored: int) -> None:
    if (counts := _counts.get()) is not None:
        counts.update(
            {(metric, limit, True): truncated, (metric, limit, False): scored - truncated}
        )
    elif truncated:
        _warn(metric, limit, truncated, scored)


def _warn(metric: str, limit: int, truncated: int, scored: int) -> None:
    message = (
        f"{metric} reads at most {limit} tokens at a time, "
        f"and truncated {truncated} of the {scored} segments it scored."
    )
    warn(ScoreWarning(message, metric=metric))
