"""One Unity player, from its start to its end: a build's process, or the editor in Play."""

import logging
import os
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty

from google.protobuf.message import DecodeError

from etude.environments.unity.errors import Lost, Malformed, Quit
from etude.environments.unity.launch import Launch
from etude.environments.unity.protocol import API_VERSION, GO_ON, PACKAGE_VERSION, STOP, Message, Proto
from etude.environments.unity.server import GOODBYE, Server
from etude.errors import SettingsError
from etude.host.processes import Child, cause_of_death
from etude.host.signals import holding_signals
from etude.text.messages import printable

log = logging.getLogger(__name__)

LARGEST_MESSAGE = 2**28  # bytes

_CAPABILITIES = ("base", "concatenated_pngs", "channel_mapping", "hybrid_actions", "buffer_sensors", "groups")
_PROXIES = ("http_proxy", "https_proxy")  # Unity would ask them for localhost
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_QUIT = 5.0
_QUOTED_BYTES, _QUOTED_LINES = 2000, 10


class UnityPlayer:
    """Making one listens, and starts the build. It then waits for a reply to each call that it makes."""

    def __init__(self, launch: Launch) -> None:
        self.label = f"Unity's {launch.name} ({launch.build})" if launch.build else "The Unity editor"
        self.api_version: tuple[int, ...] = ()
        self.package_version: tuple[int, ...] = ()
        self._launch = launch
        self._child: Child | None = None
        self._is_working = False  # whether it has had a reply, and owes the next call
        with ExitStack() as stack:
            self._server = Server(launch.port)
            stack.callback(self._server.close)
            if launch.build:
                self._spawn(stack)
            else:
                log.info("Listening on port %d. Press Play in the Unity editor.", self._server.port)
            self._stack = stack.pop_all()

    def greet(self, seed: int) -> Proto:
        """Wait for it to connect, and return its introduction. It is then ready for orders."""
        introduction = self._call().output.introduction
        if not introduction.api_version:
            raise Malformed("a first message with no version of the communication API")
        self.api_version = _version(introduction.api_version)
        self.package_version = _version(introduction.package_version)
        if self.api_version[:1] != _version(API_VERSION)[:1]:
            raise SettingsError(
                printable(
                    f"{self.label} speaks version {introduction.api_version:.40} of the communication API, "
                    f"and Etude speaks version {API_VERSION}. Their first numbers must agree: "
                    "build the game with a com.unity.ml-agents package from 1.0 to 4.x."
                )
            )
        welcome = {
            "seed": seed,
            "api_version": API_VERSION,
            "package_version": PACKAGE_VERSION,
            "capabilities": dict.fromkeys(_CAPABILITIES, True),
            "num_areas": self._launch.num_areas,
        }
        self.send(Message(input={"welcome": welcome}))
        self._call()
        return introduction

    def send(self, reply: Proto) -> None:
        reply.header.status = GO_ON
        self._is_working = True
        self._server.replies.put(reply.SerializeToString())

    def receive(self) -> Proto:
        """Its next output."""
        while not (output := self._call().output).HasField("agents") and output.introduction.api_version:
            log.warning("Another Unity player called port %d, and was sent away.", self._server.port)
            self._server.replies.put(GOODBYE)
        return output

    def keep_log(self) -> str:
        """After a start that has failed, whose folder will not stay. Return a sentence on where it is."""
        if not (self._child and self._log.is_file() and self._log.stat().st_size > _QUOTED_BYTES):
            return ""
        with tempfile.NamedTemporaryFile(prefix=f"{self._launch.name}-", suffix=".log", delete=False) as copy:
            copy.write(self._log.read_bytes())
        return f"\nIts whole log is {copy.name}."

    def dismiss(self) -> None:
        """Tell it to quit, without waiting."""
        self._server.say_goodbye()

    def close(self, is_lost: bool = False) -> None:
        with self._stack:
            self.dismiss()
            if self._child:
                self._child.end(_SECONDS_TO_QUIT if self.api_version and not is_lost else 0)
            elif self._is_working and not is_lost:
                with suppress(Empty):
                    self._server.calls.get(timeout=1)

    def _spawn(self, stack: ExitStack) -> None:
        launch, scratch = self._launch, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._log, self._output = launch.log or scratch / "log", scratch / "output"
        command = [str(launch.build), *(["-nographics", "-batchmode"] if launch.engine.no_graphics else [])]
        command += ["--mlagents-port", str(self._server.port)]
        if "-logfile" not in map(str.lower, launch.arguments):
            command += ["-logFile", str(self._log)]
        environment = {name: it for name, it in os.environ.items() if name.lower() not in _PROXIES}
        with suppress(OSError):  # Unity writes over its log, which may tell why it crashed
            self._log.replace(self._log.with_stem(f"{self._log.stem}-prev"))
        try:
            with self._output.open("wb") as output, holding_signals():
                self._child = Child([*command, *launch.arguments], environment, output)
        except (OSError, ValueError) as error:
            hint = " Make it executable, with chmod +x." if isinstance(error, PermissionError) else ""
            why = getattr(error, "strerror", None) or error
            raise SettingsError(f"Cannot start the Unity build {launch.build}: {why}.{hint}") from error

    def _call(self) -> Proto:
        data = self._wait()
        self._is_working = False
        if len(data) > LARGEST_MESSAGE:
            raise Malformed(
                f"a message of {len(data) >> 20:,} MiB, and the limit is {LARGEST_MESSAGE >> 20} MiB. "
                "Compress its cameras, or spread its agents over more players"
            )
        try:
            message = Message.FromString(data)
        except DecodeError:
            raise Malformed(f"{len(data):,} bytes that are no message of ML-Agents") from None
        if message.header.status == STOP:
            raise Quit(f"{self.label} has {'quit' if self._child else 'left Play'}")
        if message.header.status != GO_ON:
            raise Malformed(f"a message with the status {message.header.status}")
        return message

    def _wait(self) -> bytes:
        waited = 0.0  # in looks, so that the time in which this process was suspended does not count
        while waited < self._launch.timeout:
            began = time.monotonic()
            try:
                return self._server.calls.get(timeout=_SECONDS_BETWEEN_LOOKS)
            except Empty:
                waited += min(time.monotonic() - began, 1.0)
            if self._child and (status := self._child.status) is not None and self._server.calls.empty():
                if status == 0 and self.api_version:
                    raise Quit(f"{self.label} has quit")
                when = "" if self.api_version else " before it connected"
                raise Lost(f"{self.label} {cause_of_death(status)}{when}.{self._last_words()}")
        seconds = f"{self._launch.timeout:g} s (timeout_wait)"
        if self.api_version:
            paused = "" if self._child else " To pause it for longer, raise --timeout-wait."
            raise Lost(f"{self.label} was silent for {seconds}.{paused}{self._last_words()}")
        advice = f"Press Play sooner, or raise --timeout-wait. It must call port {self._server.port}."
        if self._child:
            advice = "Its first scene needs an Agent whose Behavior Type is Default. With no display, add "
            advice += "--no-graphics."
        raise Lost(f"{self.label} did not connect within {seconds}. {advice}{self._last_words()}")

    def _last_words(self) -> str:
        if not self._child:
            return ""
        quotes = {"Its log ends": _last_lines(self._log), "It printed": _last_lines(self._output)}
        return "".join(f"\n{what}:\n{lines}" for what, lines in quotes.items() if lines)


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", text[:40])))


def _last_lines(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _QUOTED_BYTES))
        lines = file.read().decode(errors="replace").strip().splitlines()
        return "\n".join(f"  {printable(line)}" for line in lines[-_QUOTED_LINES:])
    return ""
