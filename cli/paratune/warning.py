"""Warnings about figures. They are logged, and a result can keep them for its readers."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreWarning:
    """A warning, and the scores that it concerns. A field that is None stands for all of them."""

    message: str
    system: str | None = None
    reference: str | None = None
    subset: str | None = None
    metric: str | None = None


_kept: ContextVar[list[ScoreWarning] | None] = ContextVar("warnings", default=None)


def warn(*warnings: ScoreWarning) -> None:
    """Several warnings may share a message, which is then logged once."""
    for message in dict.fromkeys(warning.message for warning in warnings):
        logger.warning("%s", message)
    _keep(warnings)


def warn_once(message: str) -> None:
    """Logs the message only the first time, although every result that it concerns keeps it."""
    _log_once(message)
    _keep([ScoreWarning(message)])


@lru_cache(maxsize=100)
def _log_once(message: str) -> None:
    logger.warning("%s", message)


def _keep(warnings: Iterable[ScoreWarning]) -> None:
    if (kept := _kept.get()) is not None:
        kept += warnings


@contextmanager
def collect_warnings(kept: list[ScoreWarning]) -> Iterator[None]:
    """Adds every warning of the block to `kept`, whatever the log's level is."""
    token = _kept.set(kept)
    try:
        yield
    finally:
        _kept.reset(token)
