"""`errorfloor bounds`."""

import json
from argparse import Namespace
from dataclasses import asdict

from errorfloor.bounds import Bound, arguments, minimax_lower_bound, necessary_sample_size

SETTING = ["dim", "design", "variance", "curvature", "loss", "function_class", "probability"]


def run(options: Namespace) -> None:
    setting = {name: getattr(options, name) for name in SETTING}
    bound: Bound
    if options.nobs is None:
        bound = necessary_sample_size(arguments.positive("--error", options.error), **setting)
    else:
        bound = minimax_lower_bound(options.nobs, **setting)
    print(json.dumps(asdict(bound), indent=2) if options.format == "json" else bound)
