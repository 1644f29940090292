"""A circuit breaker for each engine of a pool, so that a dead server costs one wait, not many."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Breaker:
    """An LLM that has one raises no failure, but trips it, and returns the lines that it has."""

    name: str  # It keeps this engine's stored replies apart from those of the others.
    has_stand_in: bool = False  # Another engine can serve, so a failing one gets fewer retries.
    outer: "Breaker | None" = None  # The pool may itself be an engine of another.
    failure: BaseException | None = None

    def trip(self, failure: BaseException) -> None:
        self.failure = self.failure or failure

    def is_open(self) -> bool:
        """While it is, no request is sent."""
        return bool(self.failure or (self.outer and self.outer.is_open()))


BREAKER: ContextVar[Breaker | None] = ContextVar("breaker", default=None)  # The running engine's.
