"""ML-Agents' older formats, translated into today's. The schema knows nothing of them.

A translation moves keys and never judges values. Each key keeps its place, so that the schema's messages
point at what the user wrote.
"""

from etude.settings.older.generations import TODAY, continues, translate
from etude.settings.older.side_files import with_curriculum_file, with_sampler_file

__all__ = ["TODAY", "continues", "translate", "with_curriculum_file", "with_sampler_file"]
