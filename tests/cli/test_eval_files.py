"""What `etude eval` writes: episodes, traces, tables and figures."""

import csv
import re
import sys
from pathlib import Path

import pytest

from tests.support.players import market, policies, read_jsonl
from tests.support.running import support, tiny, write
from tests.support.scoring import as_run, invoke, untrained

IDLE, BY_DAY = (f"tests.support.players:{name}" for name in ("idle", "by_day"))


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_row_for_each_episode():
    config = write(market(report=["info_sum/fee"], environment_parameters={"price": 2}))
    invoke("eval", config, *policies("Later"), "--episodes-out", "new/e.CSV")
    header, *rows = read_csv("new/e.CSV")
    assert header[:7] == ["run", "seed", "reward", "length", "terminated", "truncated", "parameters/price"]
    assert [row[1:7] for row in rows] == [
        [seed, reward, "3", "True", "False", "2"]
        for seed, reward in zip("123", ["-9.0", "-6.0", "-21.0"], strict=True)
    ]
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert columns["info_sum/fee"] == ("0.0", "0.0", "3.0")
    assert columns["info/bought"] == ("True", "", "True")


def test_a_row_for_each_step_with_the_keys_that_come_late():
    invoke("eval", write(market()), *policies("by_day"), "--episodes=2", "--trace=t.csv")
    header, *rows = read_csv("t.csv")
    assert header[:5] == ["episode", "step", "observation/0", "action/0", "reward"]
    assert header[5:] == ["info/cost", "info/fee", "info/end/note", "info/bought"]
    assert rows[:4] == [
        ["0", "0", "0.0", "0", "-1.0", "1.0", "", "", ""],
        ["0", "1", "1.0", "1", "-2.0", "2.0", "", "", ""],
        ["0", "2", "2.0", "2", "-3.0", "3.0", "1", "fine", "True"],
        ["1", "0", "0.0", "0", "-2.0", "2.0", "", "", ""],
    ]


def test_a_trace_tells_players_and_combinations_apart():
    options = "--param=price=1,5", "--episodes=1", "--trace=t.jsonl"
    invoke("eval", write(market()), *policies("idle", "by_day"), *options)
    last = [(it["parameters/price"], it["run"], it["reward"]) for it in read_jsonl("t.jsonl")[2::3]]
    assert last == [(1, IDLE, -1), (1, BY_DAY, -3), (5, IDLE, -1), (5, BY_DAY, -11)]


def test_a_trace_names_the_parts_of_a_dict_and_leaves_images_out():
    invoke("eval", write(market("Mirror")), *policies("echo"), "--trace=t.jsonl")
    assert read_jsonl("t.jsonl")[0] == {
        "episode": 0,
        "step": 0,
        "observation/clock/0": 2**40 + 1,
        "observation/parts/0/0": 0.1,
        "observation/parts/0/1": 1,
        "observation/parts/1/0": 6,
        "action/fine/0": 0.1,
        "action/fine/1": 1,
        "action/order/0": 1,
        "action/pick/0": 6,
        "action/pick/1": 0,
        "reward": 1,
    }


def test_a_networks_trace_has_the_offset_that_it_does_not_see():
    network = {"network_settings": {"vis_encode_type": "fully_connected"}}
    as_run(untrained(market("Mirror", behavior=network)))
    invoke("eval", "a", "--trace=t.jsonl")
    step = read_jsonl("t.jsonl")[0]
    assert (step["observation/clock/0"], step["observation/parts/0/0"]) == (2**40 + 1, 0.1)


@pytest.mark.parametrize("game", ["Together", "InTurns"])
def test_a_games_trace_is_the_games_own_record(game):
    Path("ledger").mkdir()
    config = write(tiny(env=support(f"games.py:{game}"), env_settings={"env_kwargs": {"folder": "ledger"}}))
    invoke("eval", config, "--policy=random", "--seed=1", "--trace=t.jsonl", "--episodes-out=e.jsonl")
    steps = read_jsonl("t.jsonl")
    traced = [([it[f"observation/{n}"] for n in range(4)], it["action/0"], it["reward"]) for it in steps]
    kept = [it for path in Path("ledger").iterdir() for it in read_jsonl(path)]
    assert sorted(traced) == sorted((it["observation"], it["action"], it["reward"]) for it in kept)
    for it in steps:
        assert (it["episode"] + 1, it["step"]) == (it["observation/0"], it["observation/2"])
        assert "abc".index(it["agent"]) == it["observation/1"] == it["info/seat"]
    for it in read_jsonl("e.jsonl"):
        own = [step for step in steps if (step["episode"] + 1, step["agent"]) == (it["seed"], it["agent"])]
        assert (it["reward"], it["length"]) == (sum(step["reward"] for step in own), len(own))


def test_a_traces_rows_are_not_kept_in_memory():
    config = write(tiny(env="Pendulum-v1", env_settings={"max_episode_steps": 1000}))
    said = invoke("eval", config, *policies("Weighing"), "--episodes=1", "--trace=t.csv").output
    early, late = map(int, re.findall(r"(\d+) blocks", said))
    assert late - early < 900  # a row that was kept would take one at the least
    assert len(read_csv("t.csv")) == 1001


def test_text_stays_text():
    as_run(untrained(market(env_kwargs={"note": '=1+1,\n"é"'})), "results/@a|*b*")
    invoke("eval", "@a|*b*", "--episodes-out=e.csv", "--trace=t.csv", "-o", "o.csv")
    for name in ("e.csv", "t.csv"):
        header, *_, last = read_csv(name)
        assert last[header.index("info/end/note")] == '\'=1+1,\n"é"'
    assert read_csv("e.csv")[1][0] == read_csv("o.csv")[1][0] == "'@a|*b*"
    invoke("eval", "@a|*b*", "@a|*b*", "-o", "o.md")
    assert Path("o.md").read_text(encoding="utf-8").splitlines()[2].startswith(r"| @a\|\*b\* | ")


def test_the_table_as_csv_and_as_markdown():
    arguments = (
        "eval",
        write(market()),
        *policies("idle", "by_day"),
        "--param=price=2",
        "--metric=info_sum/cost",
    )
    invoke(*arguments, "-o", "o.csv", "--json")
    header, _, second = read_csv("o.csv")
    assert header[:7] == ["run", "parameters/price", "runs", "episodes", "info_sum/cost", "low", "high"]
    assert header[7:10] == ["difference", "difference_low", "difference_high"]
    assert list(map(float, second[1:10])) == pytest.approx([2, 1, 3, 12, 4.5476, 19.4524, 6, 6, 6], abs=1e-4)
    assert "12.00 ± 7.45" in invoke(*arguments, "-o", "o.md").stdout
    assert Path("o.md").read_text(encoding="utf-8").splitlines() == [
        "| price | Run | Reward | info_sum/cost | Difference | info/bought |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
        f"| 2 | {IDLE} | -6.00 ± 7.45 | 6.00 ± 7.45 | - | 0.00 |",
        f"| 2 | {BY_DAY} | -12.00 ± 7.45 | 12.00 ± 7.45 | +6.00 ± 0.00 | 1.00 |",
    ]


@pytest.fixture
def drawn(monkeypatch):
    """The figures that are saved."""
    from matplotlib.figure import Figure

    figures, save = [], Figure.savefig

    def keep(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return figures


def test_one_parameter_makes_a_line_for_each_player(drawn):
    as_run(untrained(market()), "results/$a_$")
    invoke("eval", "$a_$", *policies("idle", "by_day"), "--policy=$a_$", "--param=price=2,0,1", "-o", "o.svg")
    idle, by_day, _ = drawn[0].axes[0].lines
    assert (idle.get_label(), idle.get_ydata().tolist()) == (IDLE, [-6, -6, -6])
    assert by_day.get_xydata().tolist() == [[0, -6], [1, -9], [2, -12]]
    assert "<svg" in Path("o.svg").read_text(encoding="utf-8")


def test_values_that_are_not_numbers_keep_their_order(drawn):
    invoke("eval", write(market()), *policies("idle"), "--param=note=z,$,a", "--episodes=1", "-o", "o.pdf")
    assert [label.get_text() for label in drawn[0].axes[0].get_xticklabels()] == ["z", r"\$", "a"]


def test_two_parameters_make_a_map_for_each_player_on_one_scale(drawn):
    grid = "--param=price=1,2", "--param=tax=0,1,2", "--metric=info_sum/cost"
    invoke("eval", write(market()), *policies("idle", "by_day"), *grid, "-o", "o.png")
    idle, by_day = (axes.images[0] for axes in drawn[0].axes[:2])
    assert by_day.get_array().tolist() == [[9, 12, 15], [12, 15, 18]]
    assert idle.get_clim() == by_day.get_clim() == (6, 18)
    assert Path("o.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "o.xlsx"], r"must end in \.csv, \.md, \.png, \.svg or \.pdf"),
        (["--trace", "t.json"], r"must end in \.csv or \.jsonl"),
        (["-o", "o.png"], "needs one --param"),
        (["-o", "o.png", "--param=price=1"], r'pip install "\.\[plot\]"'),
        (["-o", "o.csv", "--episodes-out", "new/../o.csv"], "another option names it"),
        (["-o", "results/a/progress.csv"], "a run's results"),
        (["-o", "results/a/run_logs/notes.md"], "a run's own records"),
        (["--trace", "./prices.csv"], "the settings name it"),
        (["--trace", "other.csv", "--param=kwargs.prices=other.csv"], "the settings name it"),
        (["--trace", "prices.csv/t.csv"], "Cannot write prices.csv"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_played(options, words, monkeypatch):
    as_run(untrained(market(env_kwargs={"prices": "prices.csv", "crash": 1})))
    for name in ("prices.csv", "other.csv", "results/a/progress.csv"):
        Path(name).write_text("dear")
    before = files()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert re.search(words, invoke("eval", "a", *options, status=2).stderr)
    assert files() == before


def test_a_failure_leaves_older_files_alone_and_a_success_replaces_them():
    config = write(market(env_kwargs={"crash": 3}))
    outputs = "-o", "o.md", "--trace=t.csv", "--episodes-out=e.jsonl"
    for name in ("o.md", "t.csv", "e.jsonl"):
        Path(name).write_text("older")
    before = files()
    invoke("eval", config, *policies("idle"), *outputs, status=1)
    assert files() == before
    invoke("eval", config, *policies("idle"), *outputs, "--episodes=2")
    assert files().keys() == before.keys() and b"older" not in files().values()


def test_one_file_that_cannot_be_written_costs_neither_the_table_nor_the_others():
    Path("rule.py").write_text(
        "import os\ndef rule(_):\n    os.makedirs('o.md', exist_ok=True)\n    return 0\n"
    )
    result = invoke(
        "eval", write(market()), "--policy=rule.py:rule", "-o", "o.md", "--trace=t.jsonl", status=1
    )
    assert "Cannot write o.md" in result.stderr and "-6.00" in result.stdout
    assert len(read_jsonl("t.jsonl")) == 9


def test_a_mask_is_traced_alike_for_every_player():
    config = write(tiny(env=support("games.py:Cues")))
    invoke("eval", config, *policies("random", "reads_the_cue"), "--episodes=1", "--trace=t.csv")
    header, *rows = read_csv("t.csv")
    assert {row[header.index("observation/action_mask/0")] for row in rows} == {"1"}
