"""Reading runs back."""

from etude.analysis.ranking import Analysis
from etude.analysis.run import Run

__all__ = ["Analysis", "Run"]
