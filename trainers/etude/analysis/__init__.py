"""Reading runs back."""

from etude.analysis.run import Run

__all__ = ["Run"]
