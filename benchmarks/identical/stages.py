"""One side's training. It uses only Etude's public names, so that any commit can run it."""

import logging
import sys
from typing import Any

import etude
from benchmarks.identical.cases import CASES, MAX_STEPS


class Interrupt:
    has_passed_the_middle = False

    def on_episode_end(self, episode: etude.Episode) -> None:
        if self.has_passed_the_middle:
            raise KeyboardInterrupt

    def on_result_logged(self, result: dict[str, Any]) -> None:
        self.has_passed_the_middle = result["timesteps_total"] >= MAX_STEPS / 2


def main(results: str, stages: str, *names: str) -> None:
    logging.disable(logging.WARNING)
    for name in names:
        for stage in stages.split(","):
            run_id = f"{'whole' if stage == 'whole' else 'resumed'}/{name}"
            callbacks = [Interrupt()] * (stage == "begin")
            try:
                etude.learn(
                    CASES[name],
                    run_id=run_id,
                    results_dir=results,
                    resume=stage == "resume",
                    callbacks=callbacks,
                )
            except KeyboardInterrupt:
                if stage != "begin":
                    raise


if __name__ == "__main__":
    main(*sys.argv[1:])
