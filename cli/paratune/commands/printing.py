"""Results go to standard output; summaries, progress and logs to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from paratune import progress
from paratune.corpus.lines import printable
from paratune.corpus.pairs import explain_counts
from paratune.storage.result import Result

if TYPE_CHECKING:
    from rich.progress import Progress

logger = logging.getLogger(__name__)


def print_lines(lines: Iterable[str]) -> None:
    """Prints UTF-8, whatever the locale."""
    sys.stdout.buffer.writelines(line.encode() + b"\n" for line in lines)
    sys.stdout.buffer.flush()


def print_file(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_message(message: str) -> None:
    # sys.stderr is looked up each time, since a progress bar replaces it while it shows.
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def summarise(result: object) -> None:
    if not isinstance(result, Result):
        return
    counts = result.manifest.counts
    parts = [f"{name} {value:,}" for name, value in counts.items() if isinstance(value, int)]
    if dropped := explain_counts(counts.get("dropped", {})):
        parts.append(f"dropped: {dropped}")
    logger.info("%s: %s", result, "; ".join(parts) or "done")


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        print_message(prefix + record.getMessage())


def log_to_standard_error() -> None:
    root = logging.getLogger("paratune")
    root.handlers, root.propagate = [_Log()], False
    root.setLevel(logging.INFO)


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Shows a bar on a terminal, and otherwise logs a line every half minute."""
    with ExitStack() as stack:
        bars: list[Progress] = []

        def draw(state: progress.Progress) -> None:
            if not bars:  # The bar is made late, so that a quick command never imports rich.
                bars.append(stack.enter_context(progress_bars()))
                bars[0].add_task("", total=None)
            task = bars[0].task_ids[0]
            bars[0].update(task, description=str(state), completed=state.done, total=state.total)

        if sys.stderr.isatty():
            stack.enter_context(progress.listening(draw, 0.2))
        else:
            stack.enter_context(progress.listening(lambda state: logger.info("%s", state), 30))
        yield
