"""Completion, asked for as a shell asks for it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from etude_cli import main
from tests.support.running import BIN


@pytest.fixture(autouse=True)
def results(monkeypatch):
    monkeypatch.delenv("ETUDE_RESULTS_DIR", raising=False)
    for run in ("first", "fine/a", "grid/0-seed1", "grid/1-seed1", ".trash/first/1"):
        Path("results", run, "run_logs").mkdir(parents=True)
    Path("results/grid/sweep.json").write_text("{}")
    Path("results/notes").mkdir()
    Path("other/far/run_logs").mkdir(parents=True)


def offers(line):
    """What Tab offers at the end of this line. `<file>` and `<dir>` leave it to the shell."""
    program, *words = shlex.split(line) + [""] * line.endswith(" ")
    asked = {
        f"_{program.upper()}_COMPLETE": "bash_complete",
        "COMP_WORDS": line,
        "COMP_CWORD": str(len(words)),
    }
    result = CliRunner().invoke(getattr(main, program), prog_name=program, env=asked, catch_exceptions=False)
    pairs = (text.split(",", 1) for text in result.stdout.splitlines() if text)
    return [value if kind == "plain" else f"<{kind}>" for kind, value in pairs]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("etude ex", ["export"]),
        ("etude export --d", ["--deterministic"]),
        ("learn --resu", ["--results-dir", "--resume", "--resume-or-start"]),
        ("learn --no-gr", ["--no-graphics", "--no-graphics-monitor"]),
        ("learn ", ["<file>"]),
        ("learn c.yaml --run-id fi", ["fine/a", "first"]),
        ("learn --results-dir other --initialize-from ", ["far"]),
        ("etude learn --resume --run-id grid/1", ["grid/1-seed1"]),
        ("etude check ", ["<file>"]),
        ("etude sweep ", ["<file>"]),
        ("etude sweep --resume --run-id ", ["grid"]),
        ("etude eval first --policy fin", ["fine", "fine/a"]),
        ("etude best --mode m", ["max", "min"]),
        ("etude init CartPole-v1 --trainer d", ["dqn"]),
        ("etude prune gr", ["grid", "grid/0-seed1", "grid/1-seed1"]),
        ("etude show ", ["fine/a", "first", "grid/0-seed1", "grid/1-seed1"]),
        ("etude export fi", ["fine/a", "first"]),
        ("etude plot first g", ["grid", "grid/0-seed1", "grid/1-seed1"]),
        ("etude plot first --x ", ["steps", "time"]),
        ("etude com", ["compare"]),
        ("etude compare first fin", ["fine", "fine/a"]),
        ("etude compare grid --format l", ["latex"]),
        ("etude runs fin", ["fine", "fine/a"]),
        ("etude best grid/1", ["grid/1-seed1"]),
        ("etude show ./res", ["<file>"]),
        ("etude show --results-dir other ", ["far"]),
        ("etude show --results-dir=other f", ["far"]),
        ("etude show --results-dir missing ", ["<file>"]),
    ],
)
def test_offers(line, expected):
    assert offers(line) == expected


def test_the_variable_names_the_results_folder_and_the_flag_beats_it(monkeypatch):
    monkeypatch.setenv("ETUDE_RESULTS_DIR", "other")
    assert offers("etude show f") == ["far"]
    assert offers("etude show --results-dir results fir") == ["first"]


def test_the_flag_is_expanded_as_the_shell_would(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert offers("etude show --results-dir ~/other ") == ["far"]
    assert offers("etude show --results-dir $HOME/other ") == ["far"]


def test_a_name_that_the_shell_would_obey_is_not_offered():
    for name in ("x;y", "x$(y)", "x y", "x*", "x\ny", "xé=0.1"):
        Path("results", name, "run_logs").mkdir(parents=True)
    assert offers("etude show x") == ["xé=0.1"]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_in_bash_itself():
    script = """
        eval "$(_ETUDE_COMPLETE=bash_source etude)"
        COMP_WORDS=(etude show fi) COMP_CWORD=2
        _etude_completion etude
        echo "${COMPREPLY[@]}"
    """
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=os.environ | path, capture_output=True, text=True)
    assert done.stdout == "fine/a first\n", done.stderr
