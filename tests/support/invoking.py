"""Commands in this process, which saves starting one."""

import json
import textwrap
from pathlib import Path

from click.testing import CliRunner

from etude_cli.main import etude


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return name


def invoke(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(etude, arguments, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def checked(*arguments, stdin=None):
    return json.loads(invoke("check", *arguments, "--json", stdin=stdin).stdout)


def refused(*arguments):
    return " ".join(invoke("check", *arguments, status=2).stderr.split())
