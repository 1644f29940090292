"""The failures that paratune explains, each with its exit code."""

import difflib
from collections.abc import Iterable


class ParatuneError(Exception):
    """A failure whose message is enough for the user, so no traceback is shown."""

    exit_code = 1


class InputError(ParatuneError):
    """The input or usage is bad, so a retry would fail in the same way."""

    exit_code = 2


class OtherLanguages(InputError):
    """A file has nothing in the wanted languages, though it may serve for others."""


class QualityGateError(ParatuneError):
    """The work was done, and its result is flawed or worse than the accepted one."""

    exit_code = 3


class Stopped(BaseException):
    """Raised on SIGTERM or Ctrl-C. Like KeyboardInterrupt, it passes `except Exception`."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number, self.exit_code = signal_number, 128 + signal_number


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Returns a sentence that rejects `name`, and offers the nearest choice or lists them all."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"unknown {kind} '{name}'. Did you mean '{nearest[0]}'?"
    return f"unknown {kind} '{name}'. Choose from: {', '.join(choices) or '(none)'}."
