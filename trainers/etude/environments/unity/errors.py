"""The ways in which a conversation with Unity ends early."""


class Malformed(Exception):
    """A message cannot be used. The text goes after "It sent"."""


class Lost(Exception):
    """A player has crashed or fallen silent."""


class Quit(KeyboardInterrupt):
    """A player was closed, or the editor left Play. Like Ctrl-C, that stops a run and saves it."""
