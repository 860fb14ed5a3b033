"""Try every pair of features: each is refused, or trains, is killed, resumes, evaluates and exports."""

import argparse
import os
import random
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.combinations.checks import Fault, check_allowed, check_refused
from benchmarks.combinations.features import ALLOWED, REFUSED, covering, pairs_of, title
from benchmarks.training import OUT

# Compiling takes far longer than these runs. Set XLA_FLAGS, even to nothing, to have the usual code.
_QUICK_COMPILING = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1 --xla_cpu_use_fusion_emitters=false"
)


def passes(name: str, check: Callable[[], None]) -> bool:
    began, fault = time.perf_counter(), None
    try:
        check()
    except Fault as error:
        fault = error
    print(f"{'FAULT' if fault else 'ok':5} {time.perf_counter() - began:4.0f} s  {name}", flush=True)
    if fault:
        print(f"{fault}\n", flush=True)
    return not fault


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.combinations", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="another groups the pairs into other cases")
    parser.add_argument("--sample", type=int, help="try only this many cases")
    parser.add_argument("--cases", type=int, nargs="*", help="try only the cases with these numbers")
    parser.add_argument("--no-refusals", action="store_true", help="leave out the refused pairs")
    parser.add_argument(
        "--out", type=Path, default=OUT / "combinations", help="for each case's config and runs"
    )
    options = parser.parse_args()
    os.environ.setdefault("XLA_FLAGS", _QUICK_COMPILING)
    cases = covering(options.seed)
    numbers = options.cases if options.cases is not None else range(len(cases))
    if options.sample:
        numbers = random.Random(options.seed).sample(numbers, options.sample)

    def emptied(name: str) -> Path:
        shutil.rmtree(folder := options.out.absolute() / name, ignore_errors=True)
        return folder

    refused = [
        passes(
            " with ".join(map("=".join, sorted(pair))), partial(check_refused, pair, emptied(f"refused-{n}"))
        )
        for n, pair in enumerate([] if options.no_refusals else REFUSED)
    ]
    good = [
        n
        for n in numbers
        if passes(f"{n}: {title(cases[n])}", partial(check_allowed, cases[n], emptied(str(n))))
    ]
    covered = set().union(*(pairs_of(cases[n]) for n in good))
    print(f"\n{sum(refused)} of {len(refused)} refused pairs were refused by name, with nothing written.")
    print(f"{len(good)} of {len(numbers)} cases passed, with {len(covered)} of {len(ALLOWED)} allowed pairs.")
    print(f"This took {sum(os.times()[:4]):.0f} seconds of CPU time.")
    sys.exit(not all(refused) or len(good) < len(numbers))


if __name__ == "__main__":
    main()
