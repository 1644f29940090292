"""What a controller may do at once, and how long it waits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    max_jobs: int = 8  # steps at a time
    start_timeout: int = 1800  # seconds for which a step's pod may fail to start
