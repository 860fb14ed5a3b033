"""Which parameter values each episode gets: samplers, lessons and adaptive ranges."""

from etude.curriculum.curriculum import Curriculum, LessonStatus, result_keys
from etude.curriculum.distribution import ParameterDistribution, final_distribution
from etude.curriculum.measures import info_measures

__all__ = [
    "Curriculum",
    "LessonStatus",
    "ParameterDistribution",
    "final_distribution",
    "info_measures",
    "result_keys",
]
