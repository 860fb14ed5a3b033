"""The docs stay true: their links lead somewhere, their configs load and their examples run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from etude.settings import load
from etude_cli.main import etude
from tests.support.running import BIN, ROOT

PAGES = [ROOT / "README.md", ROOT / "results/README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


def test_the_page_of_commands_names_every_command_and_every_option_of_learn():
    text, context = (ROOT / "docs/commands.md").read_text(encoding="utf-8"), click.Context(etude)
    assert [name for name in etude.list_commands(context) if f"`etude {name}" not in text] == []
    options = [
        it.opts[0]
        for it in etude.get_command(context, "learn").params
        if isinstance(it, click.Option) and not it.hidden
    ]
    assert [option for option in options if f"`{option}" not in text] == ["--version"]


@pytest.mark.parametrize(
    ("name", "language", "program"),
    [("commands.md", "sh", ["sh", "-e"]), ("python.md", "python", [sys.executable])],
)
def test_examples_run(name, language, program):
    shutil.copytree(ROOT / "configs", "configs")
    script, environment = (
        "".join(blocks(ROOT / "docs" / name, language)),
        os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"},
    )
    done = subprocess.run(program, input=script, text=True, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert list(Path("results").glob("*/result.json"))
