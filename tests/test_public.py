"""Each name here is a promise to users' scripts. Add one on purpose, and document it."""

import re

import pytest

import etude
from tests.support.running import ROOT

MEMBERS = {
    "Analysis": "best runs",
    "Callback": "on_checkpoint on_episode_end on_result_logged on_train_end on_train_result on_train_start",
    "Episode": "agent behavior env_index info length parameters reward terminated truncated",
    "Policy": "act masked reset",
    "Run": "behavior behaviors checkpoints dataframe id path results resumed settings status",
    **dict.fromkeys(["EtudeError", "RunStateError", "SettingsError", "TrainingError"], "exit_status"),
}


def test_the_public_names():
    assert set(dir(etude)) == {*MEMBERS, "compare", "learn", "load_policy"}


@pytest.mark.parametrize("name", MEMBERS)
def test_a_public_class_has_only_documented_members(name):
    public = etude.Analysis(".") if name == "Analysis" else getattr(etude, name)
    members = sorted(it for it in set(dir(public)) - set(dir(Exception)) if not it.startswith("_"))
    assert members == MEMBERS[name].split()
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [it for it in members if not re.search(rf"[`.]{it}\b", manual)] == []
