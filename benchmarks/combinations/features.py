"""The features, the pairs of them that are refused, and cases that cover all the other pairs."""

import random
from itertools import combinations, product

from etude.settings.trainers import TRAINERS

Value = tuple[str, str]  # of a feature
Pair = frozenset[Value]
Case = dict[str, str]

# The first value of each is the plainest.
FEATURES = {
    "trainer": (*TRAINERS, "plugin"),
    "backend": ("gymnasium", "vector", "envpool", "gymnax", "jax", "parallel", "turns", "unity"),
    "sampler": ("constant", "uniform", "lessons", "ramp", "adaptive", "prioritized"),
    "behaviors": ("one", "two", "fixed"),
    "imitation": ("off", "cloning", "gail", "replay"),
    "signal": ("off", "curiosity", "rnd"),
    "encoder": ("off", "portable", "jax"),
    "critic": ("off", "keys", "parameters"),
    "actions": ("discrete", "continuous"),
    **dict.fromkeys(
        ("self_play", "memory", "images", "masks", "hindsight", "n_step", "workers"), ("off", "on")
    ),
}
_ALONE, _BATCHED = "gymnasium vector envpool gymnax jax", "vector envpool gymnax jax"

# Each value on the left is refused with each on the right, by a message that holds these words.
_REFUSED = (
    ("behaviors", "two fixed", "backend", _ALONE, "needs a PettingZoo game"),
    ("self_play", "on", "backend", _ALONE, "needs a PettingZoo game"),
    ("workers", "on", "backend", _BATCHED, "so it takes no workers"),
    ("workers", "on", "backend", "unity", "Unity takes no"),
    ("hindsight", "on", "trainer", "ppo poca", "It is for a trainer_type of"),
    ("n_step", "on", "trainer", "ppo poca", "It is for a trainer_type of"),
    ("imitation", "replay", "trainer", "ppo poca", "It is for a trainer_type of"),
    ("hindsight", "on", "memory", "on", "hindsight cannot be used with memory"),
    ("hindsight", "on", "backend", "unity", "compute_reward, which Unity lacks"),
    ("hindsight", "on", "backend", "envpool", "hindsight needs a Dict observation"),
    ("actions", "continuous", "trainer", "dqn", "needs one Discrete action"),
    ("critic", "keys parameters", "trainer", "dqn", "needs a critic, and"),
    ("critic", "keys parameters", "backend", "unity", "is not built for Unity"),
    ("critic", "keys", "backend", "envpool", "critic_only lists"),
    ("critic", "parameters", "imitation", "replay", "Demonstrations hold no parameters"),
    ("masks", "on", "backend", "envpool", "action_mask_key is"),
    ("sampler", "adaptive prioritized", "backend", "envpool", "All copies share one constructor"),
)
REFUSED: dict[Pair, str] = {
    frozenset({(feature, value), (other, its)}): words
    for feature, values, other, others, words in _REFUSED
    for value, its in product(values.split(), others.split())
}
VALUES = [(feature, value) for feature, values in FEATURES.items() for value in values]
ALLOWED = [
    frozenset(two)
    for two in combinations(VALUES, 2)
    if two[0][0] != two[1][0] and frozenset(two) not in REFUSED
]


def pairs_of(case: Case) -> set[Pair]:
    return set(map(frozenset, combinations(case.items(), 2)))


def title(case: Case) -> str:
    return " ".join(f"{name}={case[name]}" for name, values in FEATURES.items() if case[name] != values[0])


def completed(given: Case, wanted: set[Pair] | None = None, order: list[str] | None = None) -> Case:
    """Each other feature gets the allowed value that adds most wanted pairs, or else its plainest."""

    def search(case: Case, features: list[str]) -> Case | None:
        if not features:
            return case
        added = {
            it: {frozenset({(features[0], it), own}) for own in case.items()} for it in FEATURES[features[0]]
        }
        allowed = [it for it, pairs in added.items() if REFUSED.keys().isdisjoint(pairs)]
        allowed.sort(key=lambda it: -len(added[it] & (wanted or set())))
        return next(filter(None, (search(case | {features[0]: it}, features[1:]) for it in allowed)), None)

    case = search(given, [it for it in order or FEATURES if it not in given])
    assert case, f"Every case with {given} is refused."
    return case


def covering(seed: int, tries: int = 30) -> list[Case]:
    """Cases with no refused pair, which between them hold every allowed one."""
    rng, cases = random.Random(seed), []
    left = sorted(ALLOWED, key=lambda pair: (sum(len(FEATURES[name]) for name, _ in pair), rng.random()))
    while left:
        wanted, hardest = set(left), dict(sorted(left[-1]))
        orders = (
            [*list(FEATURES)[:3], *rng.sample(list(FEATURES)[3:], len(FEATURES) - 3)] for _ in range(tries)
        )
        found = (completed(hardest, wanted, order) for order in orders)
        cases.append(max(found, key=lambda case: len(pairs_of(case) & wanted)))
        covered = pairs_of(cases[-1])
        left = [pair for pair in left if pair not in covered]
    return cases
