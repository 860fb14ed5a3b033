import functools

import pytest

import etude
from tests.resume.stateful import stateful


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The folder of a trainer's `stateful` run that nothing stopped. Ask for it before arming a fault."""

    @functools.cache
    def run(trainer="ppo"):
        return etude.learn(stateful(trainer), results_dir=tmp_path_factory.mktemp("unbroken")).path

    return run
