"""The settings schema, and reading it from files of every generation.

`load` takes a setting one way: `reading` gives a tree that remembers its lines, for the config and each of
its `bases`; `older` brings those up to today's format, and `layering` makes them one; `overrides` and
`defaults` add to it; and `schema` checks and types it. `for_training` then leaves the run's behaviors, and
the result never changes again.
"""

from etude.settings.loading import load
from etude.settings.overrides import parse_assignments
from etude.settings.schema import Settings
from etude.settings.selection import for_training
from etude.settings.writing import differences, dump, dump_json, for_saving, to_plain

__all__ = [
    "Settings",
    "differences",
    "dump",
    "dump_json",
    "for_saving",
    "for_training",
    "load",
    "parse_assignments",
    "to_plain",
]
