"""Asking a run to save and stop."""

import signal


class Interrupted(KeyboardInterrupt):
    """Like Ctrl-C, it passes through users' `except Exception`."""

    def __init__(self, reason: str = "SIGINT", exit_status: int = 128 + signal.SIGINT) -> None:
        super().__init__(reason)
        self.reason = reason
        self.exit_status = exit_status


class Interrupter:
    """Carries a request to stop from a signal handler to the loop.

    A run only ever saves its last whole state, so the request is raised at once, wherever the work stands.
    The loop also checks for it, in case something on the way swallowed it.
    """

    def __init__(self) -> None:
        self.request: Interrupted | None = None
        self.saving = False  # a save is left to finish

    def interrupt(self, reason: str, exit_status: int) -> None:
        self.request = self.request or Interrupted(reason, exit_status)
        if not self.saving:
            self.check()

    def check(self) -> None:
        if self.request:
            raise self.request
