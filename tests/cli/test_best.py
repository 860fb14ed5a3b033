import subprocess
import sys

import pytest

from etude.analysis.metrics import MODES, SCOPES
from etude_cli.commands.best import command
from tests.analysis.made_runs import INF, REWARD, invoke, json_lines, make_nan_trials, make_run, settings


@pytest.mark.parametrize("metric", [[], ["--metric", REWARD]])
@pytest.mark.parametrize(("scope", "variant"), [("all", 0), ("avg", 3), ("last", 3)])
def test_a_nan_erases_nothing(tmp_path, metric, scope, variant):
    make_nan_trials(tmp_path)
    result = invoke("best", tmp_path, "--scope", scope, *metric)
    assert result.stdout == f"{tmp_path / f'f_variant={variant}'}\n"
    assert f"Left out, with no finite value of {REWARD}: f_variant=1\n" in result.stderr
    assert f"by {REWARD}" in result.stderr


def test_the_folder_may_be_left_out_or_be_part_of_an_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run_id, reward in [("sweep/low", 1), ("sweep/high", 2), ("top", 3)]:
        make_run(tmp_path / "results" / run_id, [reward])
    assert invoke("best").stdout.endswith("top\n")
    assert invoke("best", "sweep").stdout.endswith("high\n")
    assert invoke("best", "--mode", "min").stdout.endswith("low\n")
    assert invoke("best", "nowhere").exit_code == 2


@pytest.mark.parametrize(("scope", "value", "steps"), [("last", 2, 3000), ("all", 9, 1100)])
def test_json_has_the_checkpoint_that_goes_with_the_value(tmp_path, scope, value, steps):
    folder = make_run(tmp_path / "a", [9, 1, 2], learning_rate=INF)
    for kept in (1100, 2000, 3000):
        folder.checkpoint(kept).mkdir(parents=True)
    assert json_lines(invoke("best", tmp_path, "--scope", scope, "--json")) == [
        {
            "run": str(folder.path),
            "value": value,
            "checkpoint": str(folder.checkpoint(steps)),
            "settings": settings(learning_rate="Infinity"),
        }
    ]


@pytest.mark.parametrize(
    ("rewards", "metric", "why"),
    [
        (None, REWARD, "There are no runs"),
        ([], REWARD, "No run has a result yet"),
        ([None], REWARD, "No run has a finite value"),
        ([1], "episode_reward_men", f"Did you mean '{REWARD}'"),
        ([1], "zzz", f"The keys are: {REWARD}"),
    ],
)
def test_no_value_prints_nothing_and_says_why(tmp_path, rewards, metric, why):
    if rewards is not None:
        make_run(tmp_path / "a", rewards)
    result = invoke("best", tmp_path, "--metric", metric)
    assert (result.exit_code, result.stdout) == (1, "")
    assert why in result.stderr


@pytest.mark.parametrize(
    "junk", [b"", b"\x00\xff\xfe{[", b"[1]\n", b'{"timesteps_total": "x", "lesson/a": []}\n']
)
def test_a_damaged_run_breaks_no_command(tmp_path, junk):
    good = make_run(tmp_path / "good", [1, 2])
    with good.results.open("a") as file:
        file.write(f'{{"{REWARD}": 99')
    bad = make_run(tmp_path / "bad", [50])
    for path in (bad.results, bad.progress, bad.configuration, bad.status, bad.timers):
        path.write_bytes(junk)
    (answer,) = json_lines(invoke("best", tmp_path, "--json"))
    assert (answer["run"], answer["value"]) == (str(good.path), 2)
    for arguments in (
        ["runs", tmp_path],
        ["runs", tmp_path, "--group"],
        ["plot", tmp_path],
        ["compare", tmp_path, "--threshold", 1],
        ["show", bad.path],
    ):
        assert invoke(*arguments).exit_code == 0


def test_the_options_offer_what_the_library_has():
    options = {option.name: option for option in command.params}
    assert (options["scope"].type.choices, options["mode"].type.choices) == (tuple(SCOPES), MODES)


def test_reading_runs_imports_no_jax(tmp_path):
    make_run(tmp_path / "a", [1, 2])
    script = (
        "import sys; from etude_cli.main import etude\n"
        "for name in ('runs', 'show', 'best', 'plot', 'compare'):\n"
        "    etude([name, sys.argv[1]], standalone_mode=False)\n"
        "print('imported:', {'jax', 'gymnasium', 'matplotlib', 'etude.analysis'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"])
    assert output.splitlines()[-1] == b"imported: {'etude.analysis'}"
