"""Callbacks that copy a run's settings and results to an experiment tracker. Both names are public."""

from etude.trackers.mlflow import MLflow
from etude.trackers.wandb import Wandb

__all__ = ["MLflow", "Wandb"]
