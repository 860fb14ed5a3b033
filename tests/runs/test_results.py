import csv
import errno
import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

from etude.runs import progress, rows
from etude.runs.folder import RunFolder
from etude.runs.results import ResultWriter
from etude.runs.rows import read_rows

REWARD = "Environment/Cumulative Reward"


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path)


def row(number, **more):
    return {"timesteps_total": 100 * number, "episode_reward_mean": -1.5 * number, **more}


def write(folder, new_rows, keep_rows=0):
    writer = ResultWriter(folder, ["ALE/Pong"], keep_rows)
    for new in new_rows:
        writer.write(new)
    writer.sync()
    writer.close()
    return writer


def table(folder):
    with folder.progress.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def scalars(folder):
    events = EventAccumulator(str(folder.events("ALE/Pong"))).Reload()
    return {tag: [(it.step, it.value) for it in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_a_row_is_in_all_three_files_before_they_are_closed(folder):
    writer = ResultWriter(folder, ["ALE/Pong"])
    writer.write(row(1, done=False, note=None))
    assert list(read_rows(folder.results)) == [row(1, done=False, note=None)]
    assert table(folder) == [
        ["timesteps_total", "episode_reward_mean", "done", "note"],
        ["100", "-1.5", "False", ""],
    ]
    assert scalars(folder)[REWARD] == [(100, -1.5)]
    assert "note" not in scalars(folder)
    writer.close()


def test_a_late_column_is_kept(folder):
    write(folder, [row(1), row(2, late=7), row(3)])
    assert [line[2] for line in table(folder)] == ["late", "", "7", ""]


def test_text_is_never_a_formula_and_numbers_stay_numbers(folder):
    texts = {"=a": "=1+1", "b": "-2", "c": "@x", "d": " +y", "e": 'two,\n"lines"', "f": "\udcff é"}
    write(folder, [{**texts, "g": -2, "h": [1, "x"]}])
    header, cells = table(folder)
    assert header[0] == "'=a"
    assert cells == ["'=1+1", "'-2", "'@x", "' +y", 'two,\n"lines"', "\\udcff é", "-2", '[1, "x"]']
    assert next(read_rows(folder.results)).items() >= texts.items()


@pytest.mark.parametrize(
    ("keys", "tags"),
    [
        (
            ["learner/value_mean", "lesson/pole length"],
            ["Policy/Extrinsic Value Estimate", "Environment/Lesson Number/pole length"],
        ),
        (["self_play/elo", "group_reward_mean"], ["Self-play/ELO", "Environment/Group Cumulative Reward"]),
        (["learner/value_mean", "learner/q1_loss"], ["Policy/Extrinsic Value", "Losses/Q1 Loss"]),
        (["episode_len_mean", "my own/key"], ["Environment/Episode Length", "my own/key"]),
    ],
)
def test_tags_are_those_of_ml_agents_where_it_has_one(folder, keys, tags):
    write(folder, [{"timesteps_total": 10**10, **dict.fromkeys(keys, 2)}])
    found = scalars(folder)
    del found["timesteps_total"]
    assert found == {tag: [(10**10, 2)] for tag in tags}


@pytest.mark.parametrize("damage", ["none", "torn", "missing"])
def test_cutting_back_gives_the_files_of_an_unbroken_run(tmp_path, damage):
    unbroken, resumed = RunFolder(tmp_path / "a"), RunFolder(tmp_path / "b")
    write(unbroken, [row(1), row(2, early=1), row(3), row(4)])
    write(resumed, [row(1), row(2, early=1), row(8, lost=1), row(9)])
    (events,) = resumed.events("ALE/Pong").iterdir()
    events = events.rename(events.with_name("events.out.tfevents.1.etude"))
    for path in (resumed.progress, events):
        if damage == "torn":
            path.write_bytes(path.read_bytes()[:50])
        elif damage == "missing":
            path.unlink()
    with resumed.results.open("a") as file:
        file.write('{"timesteps_total": 10')
    (resumed.path / ".0123.partial").touch()

    assert write(resumed, [row(3), row(4)], keep_rows=2).rows == 4
    assert resumed.results.read_bytes() == unbroken.results.read_bytes()
    assert table(resumed) == table(unbroken)
    assert scalars(resumed) == scalars(unbroken)
    assert list(read_rows(resumed.rows_set_aside / "rows.jsonl")) == [row(8, lost=1), row(9)]
    assert not list(resumed.path.rglob("*.partial"))


@pytest.mark.parametrize("kept", [2, 4])
def test_an_open_tensorboard_shows_each_step_once(folder, kept):
    board = EventMultiplexer(tensor_size_guidance={"scalars": 0})

    def steps():
        board.AddRunsFromDirectory(str(folder.path)).Reload()
        return [point.step for point in board.Tensors("ALE_Pong", REWARD)]

    write(folder, map(row, range(1, 5)))
    assert steps() == [100, 200, 300, 400]
    write(folder, [row(number, longer=1) for number in range(kept + 1, 7)], keep_rows=kept)
    assert steps() == [100, 200, 300, 400, 500, 600] == [step for step, _ in scalars(folder)[REWARD]]


def test_keys_that_never_repeat_do_not_rewrite_the_table_each_time(folder, monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "csv_line", lambda values: lines.append(1) or rows.csv_line(values))
    write(folder, [row(number, **{f"order{number}": 1}) for number in range(1, 201)])
    assert len(lines) < 600  # 20,000 if each row wrote all again
    assert [len(line) for line in table(folder)] == [202] * 201 and table(folder)[-1][-1] == "1"


def test_missing_rows_are_reported(folder, caplog):
    write(folder, [row(1)])
    folder.results.write_text(json.dumps(row(1)))  # whole, but for its line ending
    assert write(folder, [row(4)], keep_rows=3).rows == 2
    assert "only 1 of the 3 rows" in caplog.text
    assert list(read_rows(folder.results)) == [row(1), row(4)]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_raised_once_and_the_row_does_not_count(folder):
    writer = ResultWriter(folder, ["Pole"])
    with Path("/dev/full").open("wb") as full:
        os.dup2(full.fileno(), writer._record.fileno())
    with pytest.raises(OSError) as failure:
        writer.write(row(1))
    writer.close()
    assert (failure.value.errno, writer.rows) == (errno.ENOSPC, 0)


def test_rows_are_read_past_a_bom_crlf_and_damage(tmp_path):
    path = tmp_path / "result.json"
    path.write_bytes(b'\xef\xbb\xbf{"a": 1}\r\n\n\x00\xff\n[2]\n' + b"[" * 5000 + b'\n{"a": 3}\n{"a": 4')
    assert list(read_rows(path)) == [{"a": 1}, {"a": 3}]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.sampled_from([0, 1, 100, rows._BLOCK - 1, rows._BLOCK, 3 * rows._BLOCK]), max_size=6))
def test_reading_backwards_gives_the_same_lines(tmp_path_factory, lengths):
    path = tmp_path_factory.getbasetemp() / "lines"
    lines = [bytes([ord("a") + index]) * length for index, length in enumerate(lengths)]
    path.write_bytes(b"\n".join(lines))
    assert list(filter(None, rows.read_lines_backwards(path))) == list(filter(None, reversed(lines)))


def test_a_resume_that_cuts_nothing_leaves_the_events_as_they_are(folder):
    write(folder, [{"timesteps_total": 1}, row(2)])
    before = {path: path.read_bytes() for path in folder.events("ALE/Pong").iterdir()}
    write(folder, [], keep_rows=2)
    assert {path: path.read_bytes() for path in folder.events("ALE/Pong").iterdir()} == before


@pytest.mark.parametrize("names", [["Runner", "Chaser"], ["-a", "007"]])
def test_a_damaged_row_is_recovered_though_another_behavior_has_its_steps(folder, names):
    written = [row(number, behavior=name) for number in (1, 2) for name in names]
    with closing(ResultWriter(folder, names)) as writer:
        for it in written:
            writer.write(it)
    lines = folder.results.read_bytes().splitlines(keepends=True)
    folder.results.write_bytes(b"".join([lines[0], b"{damaged\n", *lines[2:]]))
    ResultWriter(folder, names, keep_rows=4).close()
    assert list(read_rows(folder.results)) == written
