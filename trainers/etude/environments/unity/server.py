"""The gRPC server that one Unity player calls. It listens on loopback only."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import grpc

from etude.environments.unity.protocol import METHOD, SERVICE, STOP, Message
from etude.errors import SettingsError

GOODBYE: bytes = Message(header={"status": STOP}).SerializeToString()

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server could take the port too, and some of the calls
    ("grpc.max_receive_message_length", -1),  # a call that gRPC refuses would look like a player that quits
    ("grpc.http2.bdp_probe", 0),  # these pings tune a network's flow, and here only cost time
    ("grpc.enable_channelz", 0),
]
_TRIES = 5  # another process may take a free port before the server has it
_SECONDS_TO_REPLY = 1.0


class Server:
    """Each call's bytes go into `calls`, and the call then waits for bytes in `replies`."""

    def __init__(self, port: int) -> None:
        """0 is any free port."""
        self.calls: SimpleQueue[bytes] = SimpleQueue()
        self.replies: SimpleQueue[bytes] = SimpleQueue()
        self._is_leaving = False
        self._thread = ThreadPoolExecutor(1)  # so that a reply always goes to the latest call
        for tries_left in reversed(range(1 if port else _TRIES)):
            try:
                self.port, self._server = self._listening(port)
                return
            except (OSError, RuntimeError) as error:
                if not tries_left:
                    why = getattr(error, "strerror", None) or "another program has it"
                    raise SettingsError(
                        f"Cannot listen for Unity on port {port}: {why}. Stop the other run that uses the "
                        "port, or choose another --base-port."
                    ) from error

    def say_goodbye(self) -> None:
        """To the call that waits, and to any later one."""
        self._is_leaving = True
        self.replies.put(GOODBYE)

    def close(self) -> None:
        self.say_goodbye()
        self._server.stop(_SECONDS_TO_REPLY).wait()
        self._thread.shutdown()

    def _listening(self, port: int) -> tuple[int, grpc.Server]:
        port, hosts = _vacancy(port)
        method: dict[str, Any] = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        server = grpc.server(
            self._thread, [grpc.method_handlers_generic_handler(SERVICE, method)], options=_OPTIONS
        )
        for host in hosts:
            server.add_insecure_port(f"{host}:{port}")
        server.start()
        return port, server

    def _exchange(self, call: bytes, context: object) -> bytes:
        self.calls.put(call)
        return GOODBYE if self._is_leaving else self.replies.get()


def _vacancy(port: int) -> tuple[int, list[str]]:
    """The port, and each address that `localhost` may mean. gRPC's own errors do not say what is wrong."""
    with socket.create_server(("127.0.0.1", port)) as first:
        port = first.getsockname()[1]
        try:
            socket.create_server(("::1", port), family=socket.AF_INET6).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise
            return port, ["127.0.0.1"]
    return port, ["127.0.0.1", "[::1]"]
