"""The settings schema, and reading it from files of every generation."""

from etude.settings.loading import load
from etude.settings.overrides import parse_assignments
from etude.settings.schema import Settings
from etude.settings.selection import for_training
from etude.settings.writing import differences, dump, dump_json, flatten, for_saving, to_plain

__all__ = [
    "Settings",
    "differences",
    "dump",
    "dump_json",
    "flatten",
    "for_saving",
    "for_training",
    "load",
    "parse_assignments",
    "to_plain",
]
