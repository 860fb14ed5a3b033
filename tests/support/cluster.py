"""Running a scenario that starts Ray.

Ray asks cloud metadata addresses about its machine whatever its settings say. So a scenario runs in new
namespaces: a network that has only loopback, and a process tree and a /dev/shm that end with it.
"""

import os
import runpy
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1:6379"

_RAY = Path(sys.executable).with_name("ray")
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_MOUNT_SHM = ["mount", "-t", "tmpfs", "none", "/dev/shm"]
_ATTEMPTS = 3  # on a busy machine, a node can miss one of Ray's fixed deadlines for starting
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_VARIABLES = {
    "HOME": "/dev/shm/home",  # so that each scenario begins with no token
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TMPDIR": "/dev/shm",
    "RAY_health_check_period_ms": "1000",  # a dead node is noticed sooner; a slow one still has as long
    "RAY_raylet_start_wait_time_s": "120",  # these three are for a busy machine
    "RAY_agent_register_timeout_ms": "120000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_worker_niceness": "0",  # or on a busy machine the actors starve
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


def why_not():
    """Why no such namespaces can be made here, or None."""
    if not shutil.which("unshare"):
        return "Ray is started only in a private network namespace, and there is no `unshare` to make one."
    trial = subprocess.run([*_UNSHARE, *_MOUNT_SHM], capture_output=True, text=True)
    if trial.returncode:
        return f"Ray is started only in a private network namespace, and none can be made: {trial.stderr}"
    return None


def isolated(scenario, timeout=900):
    """Call a module-level function inside the namespaces, in the working folder."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    command = [*_UNSHARE, sys.executable, "-P", __file__, scenario.__code__.co_filename, scenario.__name__]
    subprocess.run(command, env=variables | _VARIABLES, timeout=timeout, check=True)


def _require_isolation():
    connected = [name for name, it in psutil.net_if_stats().items() if it.isup and name != "lo"]
    assert os.getpid() == 1 and not connected, "Start Ray only through isolated()."


class Node:
    """A Ray node. It cannot see the working folder, as if it were another machine."""

    def __init__(self, cpus, head=False):
        _require_isolation()
        role = ["--head", "--port=6379", "--include-dashboard=false"] if head else [f"--address={ADDRESS}"]
        if head:
            subprocess.run([_RAY, "get-auth-token", "--generate"], capture_output=True, check=True)
        start = [_RAY, "start", "--block", "--node-ip-address=127.0.0.1", *role]
        start += [f"--num-cpus={cpus}", "--object-store-memory=100000000"]
        hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', Path.cwd()]
        variables = os.environ | {"PYTHONUNBUFFERED": "1", "TMPDIR": "/dev/shm", "NODE": "1"}
        for _ in range(_ATTEMPTS):
            log = Path(f"/dev/shm/node-{time.monotonic_ns()}.log")
            with log.open("w") as file:
                self._process = subprocess.Popen(
                    [*hiding, *start], cwd="/", env=variables, stdout=file, stderr=file
                )
            while self._process.poll() is None:
                if "Ray runtime started" in log.read_text():
                    return
                time.sleep(0.2)
        raise AssertionError(log.read_text())

    def kill(self):
        top = psutil.Process(self._process.pid)
        for process in [top, *top.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    import fcntl

    _require_isolation()
    with socket.socket() as control:  # `ip link set lo up`, which not every machine has
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    subprocess.run(_MOUNT_SHM, check=True)
    Path.home().mkdir()
    sys.path.insert(0, str(Path(__file__).parents[2]))
    runpy.run_path(sys.argv[1])[sys.argv[2]]()
