"""What a stand-in build does when it is started."""

import os
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

from tests.support.unity.academy import Academy
from tests.support.unity.games import GAMES
from tests.support.unity.ledger import Ledger


def main(game, folder, arguments, api="1.5.0", package="3.0.0", **options):
    given = dict(pairwise(arguments))
    academy = Academy(int(given["--mlagents-port"]), f"{folder}/{os.getpid()}.jsonl", api, package)
    proxies = [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy")]
    academy.note("start", arguments=arguments, pid=os.getpid(), time=time.time(), proxies=proxies)
    with Path(given.get("-logFile", os.devnull)).open("w") as academy.log:
        academy.log.write("The first line of the log\n")
        academy.log.flush()
        academy.play(partial({**GAMES, "Ledger": Ledger}[game], **options))
