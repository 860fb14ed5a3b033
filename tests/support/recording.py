"""Making demonstrations."""

import io
from pathlib import Path

from google.protobuf.proto import serialize_length_prefixed

from etude.environments.unity.protocol import MESSAGES
from tests.support.running import support, tiny, write
from tests.support.scoring import invoke


def on_line(trainer="ppo", discrete=False, **behavior):
    return tiny(trainer, support("teaching.py:Line"), behavior, {"env_kwargs": {"discrete": discrete}})


def record(config, teacher, folder="demos", *flags, status=0):
    policy = teacher if teacher == "random" else support(f"teaching.py:{teacher}")
    return invoke(
        "eval", write(config, "recorded.yaml"), "--policy", policy, "--record", folder, *flags, status=status
    )


def write_demo(path, records, continuous=0, branches=(), steps=None):
    """As Unity's recorder does. A record is an AgentInfo's fields, and the Action that led to it."""
    file = io.BytesIO()
    serialize_length_prefixed(
        MESSAGES["Demo"](version=1, steps=len(records) if steps is None else steps), file
    )
    file.seek(33)
    serialize_length_prefixed(
        MESSAGES["Brain"](name="B", actions={"continuous": continuous, "branches": branches}), file
    )
    for info, action in records:
        serialize_length_prefixed(MESSAGES["AgentInfo"](**info), file)
        serialize_length_prefixed(MESSAGES["Action"](**action), file)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(file.getvalue())
    return str(path)
