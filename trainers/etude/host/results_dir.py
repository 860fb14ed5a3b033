"""Where runs go when neither a flag nor a config says."""

import os

USUAL = "results"


def default_results_dir() -> str:
    return os.path.expanduser(os.environ.get("ETUDE_RESULTS_DIR") or USUAL)  # noqa: PTH111  Path's may raise
