import json

import pytest

from etude.runs.folder import RunFolder
from etude.runs.status import BehaviorStatus, LessonRecord, Status


@pytest.fixture
def folder(tmp_path):
    RunFolder(tmp_path).logs.mkdir()
    return RunFolder(tmp_path)


def test_a_status_is_plain_json_and_reads_back_equal(folder):
    status = Status(
        "interrupted",
        reason="SIGTERM",
        run_id="a/b",
        timesteps_total=10**10,
        behaviors={"Pole": BehaviorStatus([100, 200], 100)},
        lessons={"length": LessonRecord(1, "short")},
    )
    status.write(folder)
    saved = json.loads(folder.status.read_text())
    assert saved["behaviors"] == {"Pole": {"checkpoints": [100, 200], "best_checkpoint": 100}}
    assert saved["lessons"] == {"length": {"lesson_num": 1, "name": "short"}}
    assert saved["format_version"] == 1
    assert saved["versions"].keys() == {"python", "etude", "jax", "gymnasium", "numpy"}
    assert Status.read(folder) == status


def test_a_status_from_a_release_with_other_keys_is_read(folder):
    Status("finished", reason="max_steps").write(folder)
    saved = json.loads(folder.status.read_text()) | {"added_later": 1}
    del saved["resumed"]
    folder.status.write_text(json.dumps(saved))
    assert Status.read(folder) == Status("finished", reason="max_steps")


@pytest.mark.parametrize(
    "text", [None, b"", b'{"status": "runn', b"[]", b"\xff\xfe\xfd", b'{"metadata": {}}']
)
def test_a_missing_damaged_or_foreign_file_is_no_status(folder, text):
    if text is not None:
        folder.status.write_bytes(text)
    assert Status.read(folder) is None
