import shutil
from pathlib import Path

import pytest

from etude.errors import RunStateError
from etude.runs.checkpoints import go_back_to, newest_resumable, prune, rotated, write_checkpoint
from etude.runs.folder import RunFolder

FOLDER = RunFolder(Path("run"))


def save(*all_steps, note=""):
    for steps in all_steps:
        write_checkpoint(FOLDER, steps, {"steps": steps}, {"note": note})


def resumable():
    return sorted(int(path.parent.name) for path in FOLDER.checkpoints.glob("*/resume"))


@pytest.mark.parametrize(
    ("before", "keep", "final", "after"),
    [
        ([0], 5, False, [40]),
        ([10, 20, 30], 3, False, [20, 30, 40]),
        ([30, 40], 2, False, [30, 40]),
        ([20, 30], 1, False, [30, 40]),
        ([20, 30], 1, True, [40]),
        ([10, 20, 30], 0, True, [10, 20, 30, 40]),
    ],
)
def test_which_checkpoints_stay(before, keep, final, after):
    assert rotated(before, 40, keep, final) == after


def test_the_best_is_kept_apart_and_only_the_newest_two_can_resume():
    save(10, 20, 30, 40, 50)
    write_checkpoint(FOLDER, 45, {}, None)
    prune(FOLDER, [30, 40, 50], best=[45])
    assert (FOLDER.checkpoint_steps(), resumable()) == ([30, 40, 45, 50], [40, 50])
    prune(FOLDER, [30, 40, 50], best=[30])
    assert sorted(path.name for path in FOLDER.checkpoints.iterdir()) == ["30", "40", "50"]


def test_damage_is_reported_and_set_aside(caplog):
    assert newest_resumable(FOLDER) is None
    save(10, 20)
    write_checkpoint(FOLDER, 15, {}, None)
    shutil.rmtree(FOLDER.checkpoint(20) / "resume")
    assert newest_resumable(FOLDER).policy == {"steps": 10}
    assert len(caplog.messages) == 1 and "is damaged" in caplog.text
    go_back_to(FOLDER, 10)
    assert FOLDER.checkpoint_steps() == [10] and (FOLDER.checkpoints / "set-aside/20/policy").exists()

    (FOLDER.checkpoint(10) / "policy/state.json").write_text("{}")
    with pytest.raises(RunStateError, match="No checkpoint"):
        newest_resumable(FOLDER)


@pytest.mark.parametrize(("renames", "note"), [(0, "old"), (1, "old"), (2, "new")])
def test_a_kill_while_a_step_is_saved_again_leaves_one_of_the_two(renames, note, monkeypatch):
    save(10, note="old")
    rename, allowed = Path.rename, iter(range(renames))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Path, "rename", lambda path, target: (next(allowed), rename(path, target)))
        save(10, note="new")
    before = sorted(FOLDER.path.rglob("*"))
    assert newest_resumable(FOLDER).resume == {"note": note}
    assert sorted(FOLDER.path.rglob("*")) == before

    go_back_to(FOLDER, 10)
    assert newest_resumable(FOLDER)[::2] == (FOLDER.checkpoint(10), {"note": note})
    save(20)
    assert sorted(path.name for path in FOLDER.checkpoints.iterdir()) == ["10", "20"]
