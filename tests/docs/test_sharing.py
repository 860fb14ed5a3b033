"""The example of docs/sharing.md, with its files."""

import re

import pytest

import etude
from tests.docs.test_docs import SHORTENED, commands, run
from tests.support.invoking import put
from tests.support.running import ROOT

PAGE = ROOT / "docs/sharing.md"


@pytest.mark.slow
def test_the_example_runs():
    for name, text in re.findall(r"^```yml\n# (\S+)\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M):
        put(name, text)
    run(["sh", "-ex"], SHORTENED + commands(PAGE))
    settings = etude.Run("results/trials/slow").settings
    own = settings["behaviors"]["CartPole-v1"]["hyperparameters"]
    assert (own["learning_rate"], own["batch_size"]) == (1e-4, 256)
    assert (settings["env_settings"]["seed"], settings["evaluation"]) == (7, None)
