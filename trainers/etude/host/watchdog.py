"""A script that kills a process, with its group, once standard input gives a byte or ends.

A pipe ends even when the process that holds it is killed, so nothing that is watched can outlive that one.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    os.read(0, 1)
    with suppress(OSError):  # it has gone already
        if sys.platform == "win32":
            os.kill(int(sys.argv[1]), signal.SIGTERM)
        else:
            os.killpg(int(sys.argv[1]), signal.SIGKILL)
