import errno
import os
import stat
import sys

import pytest

from etude.runs.files import replacing, write_whole
from etude.runs.folder import RunFolder, file_name


@pytest.mark.parametrize(
    ("behavior", "name"),
    [
        ("3DBall", "3DBall"),
        ("Ходок", "Ходок"),
        ("ALE/Pong-v5", "ALE_Pong-v5"),
        ("../up", "_._up"),
        ("..", "__"),
        ("a?team=0\x1b", "a_team=0_"),
        ("NUL", "_NUL"),
        ("checkpoints", "_checkpoints"),
        ("", "_"),
        ("я" * 300, "я" * 100),
    ],
)
def test_a_behavior_names_one_file_inside_the_run(behavior, name):
    assert file_name(behavior) == name


def test_checkpoints_are_in_numeric_order_and_unfinished_ones_do_not_count(tmp_path):
    folder = RunFolder(tmp_path)
    for name in ("1000", "200", ".3000.partial"):
        (folder.checkpoints / name).mkdir(parents=True)
    assert folder.checkpoint_steps() == [200, 1000]


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "file"
    write_whole(path, b"old")
    with pytest.raises(OSError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes")
def test_files_respect_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        write_whole(tmp_path / "file", b"")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o640
