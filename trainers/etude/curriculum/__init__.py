"""Which parameter values each episode gets: samplers, lessons, adaptive ranges and prioritized draws."""

from etude.curriculum.curriculum import Curriculum, result_keys
from etude.curriculum.distribution import ParameterDistribution, final_distribution
from etude.curriculum.lessons import LessonStatus
from etude.curriculum.measures import info_measures, judged_measures

__all__ = [
    "Curriculum",
    "LessonStatus",
    "ParameterDistribution",
    "final_distribution",
    "info_measures",
    "judged_measures",
    "result_keys",
]
