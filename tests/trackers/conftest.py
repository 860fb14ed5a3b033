import os
import sys

import pytest

from tests.support.tracking import OFFLINE


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No library may try the network, and none of the user's own variables may lead to a server."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    yield
    if hasattr(wandb := sys.modules.get("wandb"), "teardown"):
        wandb.teardown()  # its service remembers the folder and the variables that it began with
