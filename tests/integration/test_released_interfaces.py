"""A script that was written against a release keeps working."""

import json
from pathlib import Path

import pytest

from interfaces import command_interfaces

RECORDS = sorted((Path(__file__).parents[1] / "fixtures/released").glob("*.json"))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.stem)
def test_every_flag_accepts_what_it_did(record):
    commands, broken = dict(command_interfaces()), []
    for command, flags in json.loads(record.read_text()).items():
        now = {flag: set(traits.split()) for flag, traits in commands[command].items()}
        for flag, traits in flags.items():
            lost = set(traits.split()) - now.get(flag, set())
            if "=any" in now.get(flag, ()):
                lost = {trait for trait in lost if trait[0] != "="}
            broken += [(command, flag, trait) for trait in lost]
        broken += [(command, f) for f in now.keys() - flags.keys() if "optional" not in now[f]]
    assert not broken
