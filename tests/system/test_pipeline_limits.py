"""Each limit of a pipeline file, just under and just over, with 3 GB of memory."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from support import write

STEP = {"command": "demo-data"}
# One process plans every file, since starting it takes longer than most of the plans.
PLANNER = """
import json, sys
from paratune.commands.run import checked_plan
from paratune.errors import InputError

def outcome(path):
    try:
        return f"{len(checked_plan(path, None, 'out', False).steps)} planned"
    except InputError as error:
        return str(error)[-300:]

print(json.dumps([outcome(path) for path in sys.argv[1:]]))
"""


def repeated(count, step, **parameters):
    loop = {"for": {"n": list(range(count))}}
    return json.dumps({"parameters": parameters, "steps": {"s${n}": step | loop}})


def showing(count, characters):
    return repeated(count, STEP | {"show": "${large}"}, large="x" * characters)


def sized(size):
    content = repeated(1, STEP)
    return content + "\n#" + "x" * (size - len(content) - 3)


def nested(levels):
    """The file and its parameters are two of the levels."""
    return repeated(1, STEP, deep="?").replace('"?"', "[" * (levels - 2) + "]" * (levels - 2))


def chained(links):
    chain = {f"p{n}": f"${{p{n + 1}}}" for n in range(links)}
    return repeated(1, STEP | {"show": "${p0}"}, **chain, **{f"p{links}": "x"})


def named(letters):
    return json.dumps({"steps": {"s" * letters: STEP}})


def multiplied(characters):
    return repeated(1, STEP | {"show": "${part}" * 10}, part="x" * (characters // 10))


def pairs(count):
    """A mapping repeats its name for each item, so the command line outgrows the values."""
    options = {"pairs": {"x" * 1000: ["1"] * count}}
    return repeated(1, STEP | {"options": options})


def looped(step, value):
    return json.dumps({"steps": {"s${n}": step | {"for": {"n": list(range(2000)), "v": [value]}}}})


CASES = [
    (sized(1_000_000), "1 planned"),
    (sized(1_000_001), "over 1,000,000 bytes"),
    (nested(50), "1 planned"),
    (nested(51), "nested over 50"),
    (chained(97), "1 planned"),
    (chained(98), "over 100 levels"),
    (named(250), "1 planned"),
    (named(251), "up to 250 letters"),
    (repeated(5000, STEP), "5000 planned"),
    (repeated(5001, STEP), "more than 5,000 steps"),
    (multiplied(1_995_000), "1 planned"),
    (multiplied(2_000_000), "over 2,000,000 characters"),
    (showing(495, 100_000), "495 planned"),
    (showing(500, 100_000), "over 50,000,000 characters"),
    # These are small files that repeat a large value in other ways.
    (showing(2000, 100_000), "over 50,000,000 characters"),
    (repeated(2000, STEP | {"arguments": "${many}"}, many=["a"] * 5000), "over 50,000,000"),
    (looped(STEP | {"show": "a${v}"}, "x" * 100_000), "over 50,000,000 characters"),
    (repeated(5000, STEP | {"arguments": "${steps.*}"}), "over 50,000,000 characters"),
    (pairs(2000), "over 2,000,000 characters"),
]


@pytest.mark.long
def test_limits_hold_under_the_cap():
    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))

    files = [write(f"{number}.yaml", content) for number, (content, _) in enumerate(CASES)]
    command = sys.executable, "-c", PLANNER, *files
    printed = subprocess.check_output(command, preexec_fn=capped)
    outcomes = zip(json.loads(printed), CASES, strict=True)
    assert [(found, wanted) for found, (_, wanted) in outcomes if wanted not in found] == []
    assert not Path("out").exists()
