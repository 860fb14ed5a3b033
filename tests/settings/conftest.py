import logging
import textwrap

import pytest

from etude.errors import SettingsError
from etude.settings import parse_assignments
from etude.settings.loading import load_with_files


@pytest.fixture
def read(tmp_path, caplog):
    """Load text, or bytes, as the file c.yaml in a fresh working folder, with `--set` assignments."""
    caplog.set_level(logging.INFO, "etude")

    def read(text, *assignments, name="c.yaml", **side_files):
        data = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return load_with_files(name, parse_assignments(assignments), **side_files).settings

    return read


@pytest.fixture
def refusal(read):
    """The message with which `read` refuses."""

    def refusal(*args, **kwargs):
        with pytest.raises(SettingsError) as caught:
            read(*args, **kwargs)
        return str(caught.value)

    return refusal
