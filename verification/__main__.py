"""Rebuild `reports/`: all of it, or the named parts."""

import argparse
import shutil
from importlib import import_module

from verification.studies.runner import SAVED, Runner

STUDIES = (
    "floor",
    "planted",
    "ablation",
    "subsets",
    "misfit",
    "real",
    "peers",
    "room",
    "shared_noise",
    "shares",
    "classes",
    "weights",
    "large",
)
OTHERS = {
    "standard-errors": "verification.studies.standard_errors",
    "faults": "verification.faults.study",
    "theory": "verification.theory.report",
    "examples": "verification.examples",
    "speed": "verification.benchmarks",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m verification", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*STUDIES, *OTHERS]))
    parser.add_argument("--fresh", action="store_true", help="forget all saved samples first")
    parser.add_argument(
        "--share", type=float, default=1.0, help="run this part of each simulation (default 1)"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - {*STUDIES, *OTHERS}:
        parser.error(f"no part is called {', '.join(sorted(unknown))}")
    if options.fresh and SAVED.exists():
        shutil.rmtree(SAVED)
    for part in options.parts or [*STUDIES, *OTHERS]:
        if part in STUDIES:
            import_module(f"verification.studies.{part}").main(Runner(options.share))
        else:
            import_module(OTHERS[part]).main()


if __name__ == "__main__":
    main()
