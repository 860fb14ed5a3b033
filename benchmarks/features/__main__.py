"""Train the configs for memory, images, masks, exploration and goals, beside controls.

python -m benchmarks.features [--jobs N] [--seeds N ...] [NAME ...]
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import etude
from benchmarks.training import OUT, ROOT, SEEDS, UNTUNED_SEEDS, train

REFEREE = f"{Path(__file__).with_name('referee.py')}:Referee"
TRAINERS = "", "SAC", "DQN"  # how the names of their configs end; PPO's has no ending


class Claim(NamedTuple):
    name: str  # under configs/
    target: float  # for every seed; the control must stay under it
    control: str | None = None
    control_assignments: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    metric: str = "episode_reward_mean"
    seeds: tuple[int, ...] = SEEDS


CLAIMS = [
    *(Claim(f"memory/Cue{it}", 0.95, "no memory", ("network_settings.memory=null",)) for it in TRAINERS),
    Claim("images/Catch", 0.95, "black ball", ("env_settings.env_kwargs.ball_color=[0, 0, 0]",)),
    Claim("suites/MiniGrid", 0.9),
    Claim(
        "masks/Taxi",
        7.5,
        "mask hidden",
        (f"env_settings.wrappers=[{{class: '{REFEREE}', kwargs: {{hide_mask: true}}}}]",),
        (f"env_settings.wrappers=['{REFEREE}']",),
    ),
    Claim("exploration/RoomsCuriosity", 1, "no curiosity", ("reward_signals.curiosity=null",)),
    Claim("exploration/RoomsRND", 1, "no RND", ("reward_signals.rnd=null",)),
    *(
        Claim(f"exploration/RoomsRND{it}", 1, "no RND", ("reward_signals.rnd=null",), seeds=UNTUNED_SEEDS)
        for it in ("SAC", "DQN")
    ),
    *(
        Claim(name, 0.95, "no hindsight", ("hyperparameters.hindsight=null",), metric="info/is_success")
        for name in ("goals/Drone", "goals/Bits")
    ),
    Claim("suites/POPGym", 0.9, "no memory", ("network_settings.memory=null",)),
]

Rows = list[dict[str, Any]]


def measure(claim: Claim, seed: int, control: bool) -> Rows:
    run_id = claim.name + ("-control" if control else "")
    assignments = claim.control_assignments if control else claim.assignments
    folder = train(ROOT / "configs" / f"{claim.name}.yaml", OUT / "features", run_id, seed, assignments)
    rows = list(etude.Run(folder).results)
    print(f"{run_id}, seed {seed}: {score(claim, rows):.2f}", file=sys.stderr)
    return rows


def score(claim: Claim, rows: Rows) -> float:
    """Each config evaluates once, at its end, so no policy is picked for its score."""
    return rows[-1][f"evaluation/{claim.metric}"]


def forbidden(rows: Rows) -> int:
    return round(sum((row["info/forbidden"] or 0) * row["episodes_this_iter"] for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these, such as memory/Cue")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", help="in place of each config's own")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {claim.name for claim in CLAIMS}:
        parser.error(f"no such config: {', '.join(sorted(unknown))}")
    claims = [claim for claim in CLAIMS if claim.name in arguments.names] or CLAIMS
    claims = [claim._replace(seeds=tuple(arguments.seeds or claim.seeds)) for claim in claims]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        pending = {
            (claim, control): [pool.submit(measure, claim, seed, control) for seed in claim.seeds]
            for claim in claims
            for control in ([False, True] if claim.control else [False])
        }
        measured = {key: [future.result() for future in futures] for key, futures in pending.items()}

    print("| Config | Steps | Target | Seeds | Scores | Control | Its scores |\n" + "|---" * 7 + "|")
    for claim in claims:
        runs, controls = measured[claim, False], measured.get((claim, True), [])
        reached = min(score(claim, rows) for rows in runs) >= claim.target
        needless = any(score(claim, rows) >= claim.target for rows in controls)
        cells = [
            f"`{claim.name}`",
            f"{runs[0][-1]['timesteps_total']:,}",
            f"{claim.target:g}" + ("" if reached else " (missed)"),
            ", ".join(map(str, claim.seeds)),
            ", ".join(f"{score(claim, rows):.2f}" for rows in runs),
            (claim.control or "") + (" (reached it too)" if needless else ""),
            ", ".join(f"{score(claim, rows):.2f}" for rows in controls),
        ]
        print(f"| {' | '.join(cells)} |")
    for (claim, control), runs in measured.items():
        if "info/forbidden" in runs[0][-1]:
            counts = ", ".join(f"{forbidden(rows):,}" for rows in runs)
            print(f"\nForbidden actions in {claim.name}{', ' + claim.control if control else ''}: {counts}")


if __name__ == "__main__":
    main()
