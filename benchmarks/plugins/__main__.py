"""The configs in configs/plugins, and the encoder's control: `python -m benchmarks.plugins`."""

import statistics

import etude
from benchmarks.training import OUT, ROOT, UNTUNED_SEEDS, train

DENSE = "network_settings={encoder: null, hidden_units: 256, num_layers: 2}"
CASES = {"Encoder": ("Encoder", []), "Dense": ("Encoder", [DENSE]), "Trainer": ("Trainer", [])}


def main() -> None:
    for name, (config, changes) in CASES.items():
        file = ROOT / "configs" / "plugins" / f"{config}.yaml"
        runs = (etude.Run(train(file, OUT / "plugins", name, seed, changes)) for seed in UNTUNED_SEEDS)
        scores = [run.results[-1]["evaluation/episode_reward_mean"] for run in runs]
        print(name, *(f"{it:.2f}" for it in scores), f"mean {statistics.fmean(scores):.2f}", flush=True)


if __name__ == "__main__":
    main()
