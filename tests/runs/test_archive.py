import json
import math
from collections import deque
from pathlib import Path

import numpy as np
import pytest

from etude.errors import RunStateError
from etude.runs import archive
from etude.runs.archive import Damaged, Unstorable, read_archive, write_archive

FOLDER = Path("archive")
PLAIN = {
    "numbers": [1, 1.0, -0.0, 0.1 + 0.2, 2**100, True, None, math.inf, math.nan],
    "numpy": [np.float32(0.1), np.float64(2), np.int8(-3), np.bool_(True)],
    "containers": [(1, (2,)), {3}, deque([1, 2], maxlen=2), {(1, 2): "a", 3: "b", frozenset([4]): "c"}, {}],
    "text": ["é\n\ud800", b"\x00\xff"],
    "look-alikes": {"$array": "x", "$tuple": [1]},
    "generator": np.random.default_rng(1).bit_generator.state,
}


def test_plain_data_keeps_its_values_types_and_order():
    write_archive(FOLDER, PLAIN)
    assert repr(read_archive(FOLDER)) == repr((2, PLAIN))
    json.loads((FOLDER / "state.json").read_text(), parse_constant=pytest.fail)


def test_arrays_of_any_layout_come_back_across_several_files(monkeypatch):
    monkeypatch.setattr(archive, "_BYTES_PER_FILE", 64)
    grid = np.arange(24.0).reshape(4, 6)
    arrays = [
        grid.T,
        grid[::2, 1:],
        grid[:0],
        np.array(3),
        grid > 5,
        grid.astype("float16"),
        grid.astype(">i4"),
    ]
    write_archive(FOLDER, {"list": arrays, "a/b": grid, "a": {"b": -grid}})
    _, read = read_archive(FOLDER)
    for before, after in zip(
        [*arrays, grid, -grid], [*read["list"], read["a/b"], read["a"]["b"]], strict=True
    ):
        assert np.array_equal(before, after) and before.dtype.name == after.dtype.name
        assert after.flags.writeable
    assert len(list(FOLDER.glob("*.safetensors"))) > 2


@pytest.mark.parametrize("value", [print, np.array([print]), np.array(["text"]), 1j])
def test_what_cannot_be_stored_is_named_and_nothing_is_written(value):
    with pytest.raises(Unstorable, match="cannot be saved \\(at 'outer/0'\\)"):
        write_archive(FOLDER, {"outer": [value]})
    assert not FOLDER.exists()


@pytest.mark.parametrize("name", ["state.json", "arrays-0.safetensors", "manifest.json"])
def test_no_flipped_bit_cut_or_loss_gives_other_data(name):
    tree = {"steps": 5, "weights": np.arange(3.0)}
    write_archive(FOLDER, tree)
    path = FOLDER / name
    whole = path.read_bytes()
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(RunStateError):  # a flipped version passes for a newer one
                read_archive(FOLDER)
    path.unlink()
    with pytest.raises(Damaged):
        read_archive(FOLDER)


def test_a_newer_format_is_not_mistaken_for_damage(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        write_archive(FOLDER, {})
    with pytest.raises(RunStateError, match="from a newer Etude") as caught:
        read_archive(FOLDER)
    assert not isinstance(caught.value, Damaged)


def test_only_the_listed_types_are_ever_built(monkeypatch):
    monkeypatch.setattr(archive, "_encode", lambda *_: {"state": {"$pathlib.Path": "x"}})
    write_archive(FOLDER, {})
    with pytest.raises(Damaged, match="pathlib"):
        read_archive(FOLDER)
