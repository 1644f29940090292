"""A stored result is never stale: what its key leaves out cannot change unnoticed."""

import json
from dataclasses import fields

import pytest

from defaults import RECORD, current, unrevised_changes
from paratune.engines.protocols import Search
from paratune.training.settings import PRESETS
from paratune.training.tasks import TrainTask

RECORDED = json.loads(RECORD.read_text())


def test_a_changed_default_or_preset_comes_with_a_new_revision():
    assert unrevised_changes(RECORDED, current()) == []


def test_the_record_has_each_tasks_revision():
    """A record of an older revision would let the next change pass."""
    now, then = (
        {command: task["revision"] for command, task in tasks.items()}
        for tasks in (current(), RECORDED)
    )
    assert now == then, "Run `python tests/defaults.py`."


def test_a_changed_default_is_noticed_in_every_task_that_has_it(monkeypatch):
    before = current()
    monkeypatch.setattr(Search.__init__, "__defaults__", (9, *Search.__init__.__defaults__[1:]))
    assert fields(Search)[0].name == "beam"
    blamed = {change.split("`")[1] for change in unrevised_changes(before, current())}
    assert {"decode", "reevaluate"} <= blamed and "score" not in blamed


@pytest.mark.parametrize("revised", [False, True])
def test_a_changed_preset_is_noticed_until_the_revision_is_raised(monkeypatch, revised):
    before = current()
    monkeypatch.setitem(PRESETS, "tiny", PRESETS["tiny"]._replace(vocabulary_size=7))
    monkeypatch.setitem(PRESETS, "new", PRESETS["big"])
    monkeypatch.setattr(TrainTask, "revision", TrainTask.revision + revised)
    changes = unrevised_changes(before, current())
    assert ["tiny.vocabulary_size = 7" in change for change in changes] == [True] * (not revised)
