"""At least 200 kills that hit a running command: `make test-kills`."""

import math
import random
import signal

import pytest

from faults import COMMANDS, Victim

EACH = math.ceil(200 / len(COMMANDS))


@pytest.mark.parametrize("name", COMMANDS)
def test_kills_at_random_moments_lose_nothing(toy, name):
    victim, generator, hits = Victim(COMMANDS[name](toy)), random.Random(name), 0
    for attempt in range(10 * EACH):
        hits += victim.interrupt(f"out-{attempt}", signal.SIGKILL, generator.random())
        if hits == EACH:
            break
    assert hits == EACH
