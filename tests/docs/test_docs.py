"""The docs stay true: their links lead somewhere, their configs load and their examples run."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from etude import learn
from etude.settings import load
from etude_cli.main import etude
from tests.analysis.made_runs import make_run
from tests.support.running import BIN, ROOT, rows, tiny

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "results/README.md", *DOCS]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_and_source_paths_exist(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for path in re.findall(
        r"(?<![\w/])((?:trainers|cli|configs|tests|benchmarks)/[\w/.-]*\w)(?![\w/*<{])", text
    ):
        assert path.startswith("benchmarks/out") or (ROOT / path).exists(), path


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    assert [page.name for page in DOCS if f"]({page.name})" not in index] == ["README.md"]


@every_page
def test_configs_load(page):
    for text in blocks(page, "yaml"):
        load(text.encode())


@every_page
def test_commands_use_options_that_exist(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        for match in re.finditer(r"(?:^|[|(] ?)(?:etude (\w+)|(learn))((?: [^|#()\s]+)*)", line):
            command = etude.get_command(click.Context(etude), match[1] or match[2])
            known = {name for option in command.params for name in option.opts}
            assert set(re.findall(r" (--[\w-]+)", match[3])) <= known, line


def test_every_command_and_every_option_that_help_shows_is_documented():
    """Scripts come to depend on whatever --help shows, so none may be there by accident."""
    context, overview = click.Context(etude), (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name in etude.list_commands(context):
        [row] = re.findall(rf"^\|[^|]*`etude {name}\b.*", overview, re.MULTILINE)
        shown = [it for it in etude.get_command(context, name).params if isinstance(it, click.Option)]
        text = overview if name == "learn" else row
        missing = {it.opts[0] for it in shown if not it.hidden} - set(re.findall(r"`(-[\w-]+)", text))
        assert missing <= {"--version", "--results-dir"}, name


# The commands as the reader types them, but that each training ends after one iteration and one seed.
SHORTENED = """
learn() { command learn "$@" --set max_steps=1; }
etude() {
    case "$*" in
        sweep*"--run-id paper"*) ;;  # whose trials the test makes up
        sweep*--resume*) command etude "$@" ;;
        sweep*) command etude "$@" --set max_steps=1 --seeds 1 --jobs 1 ;;
        *) command etude "$@" ;;
    esac
}
"""
# These install, measure, or need a cluster, ML-Agents' files, MuJoCo or jq. The guide has a test of its own,
# as have the pages on sharing and on agents.
PAGES_NOT_RUN = {
    "agents",
    "agents-scores",
    "guide",
    "sharing",
    "ml-agents",
    "networks",
    "scaling",
    "scores",
    "speed",
}
LINES_NOT_RUN = re.compile(r"^(make|pip|python -m benchmarks|etude eval hopper)\b.*|\| jq .*", re.MULTILINE)


def commands(page):
    return LINES_NOT_RUN.sub("", "".join(blocks(page, "sh"))).strip()


def run(program, script):
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(program, input=script, text=True, capture_output=True, env=os.environ | path)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return learn(tiny(), results_dir=tmp_path_factory.mktemp("trained")).path


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [it for it in PAGES if it.stem not in PAGES_NOT_RUN and commands(it)], ids=lambda page: page.stem
)
def test_commands_run(page, trained):
    shutil.copytree(ROOT / "configs", "configs")
    if page.stem in ("analysis", "evaluation", "export"):  # whose reader has trained already
        for run_id in ("a", "first", "ppo", "sac"):
            shutil.copytree(trained, Path("results", run_id))
    if page.stem == "analysis":
        trials = itertools.product(("ppo", "dqn"), ("CartPole-v1", "Acrobot-v1"), (1, 2))
        for number, (trainer, env, seed) in enumerate(trials):
            make_run(
                Path(f"results/paper/{number}"), [0], seed=seed, env=env, behavior={"trainer_type": trainer}
            )
    run(["sh", "-ex"], SHORTENED + commands(page))
    if page.stem == "export":
        run([sys.executable], "".join(blocks(page, "python")))
    assert list(Path("results").rglob("result.json"))


def test_the_jax_example_runs():
    page = ROOT / "docs/batched.md"
    Path("drift.py").write_text(blocks(page, "python")[0])
    Path("c.yaml").write_text(blocks(page, "yaml")[0])
    (row,) = learn("c.yaml", overrides={"max_steps": 1}).results
    assert -0.05 < row["parameters/wind/min"] < 0 < row["parameters/wind/max"] < 0.05


@pytest.mark.slow
def test_the_python_example_runs():
    shutil.copytree(ROOT / "configs", "configs")
    run([sys.executable], "".join(blocks(ROOT / "docs/python.md", "python")))
    assert "halfway" in rows("results/a")[-1]
