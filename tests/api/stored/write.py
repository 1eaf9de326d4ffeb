"""Write a pickle of results of every shape, and their figures, with the installed release.

Run it as ``python write.py NAME`` whenever the stored format gets a new version.
"""

import json
import pickle
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import errorfloor as ef

rng = np.random.default_rng(0)
data = pd.DataFrame(
    {"dose": rng.random(60), "site": rng.choice(["north", "south"], 60), "day": np.arange(60)},
    index=[f"p{row}" for row in range(60)],
)
data["response"] = np.sin(5 * data["dose"]) + rng.normal(0, 0.3, 60)
y, x, formula = data["response"].to_numpy(), data[["dose"]].to_numpy(), "response ~ dose + C(site)"

tested = ef.ErrorFloor.from_formula(formula, data.assign(flat=1.0)).fit()
summarised = ef.LocalLinear(y, x).fit("global")
summarised.summary()
table = dd.from_pandas(data.reset_index(drop=True), npartitions=2)
results = {
    "arrays": ef.ErrorFloor(y, x).fit(),
    "binary": ef.ErrorFloor(y > 0, x).fit(),
    "time": ef.ErrorFloor.from_formula(formula, data, time="day", gap=4).fit(),
    "groups": ef.ErrorFloor.from_formula(formula, data, groups=data["day"] // 3).fit(),
    "tested": tested,
    "summarised": summarised,
    "untouched": ef.Partition(y, x).fit(0.7, train=np.arange(60) % 2 == 0),
    "dask": ef.Partition.from_formula(formula, table).fit(),
    "subset_test": tested.subset_test("dose", margin=0.1),
    "no_loss": ef.ErrorFloor(y, np.c_[x, x]).fit().subset_test(1),
    "lack_of_fit": tested.lack_of_fit(predictions=np.zeros(60)),
    "t_test": tested.t_test("floor = 0.2", alternative="smaller"),
    "combination": tested.t_test("floor + second_moment = 1", kind="sampling"),
    "joint": tested.wald_test("floor = 0.1, rsquared = 0.8", kind="sampling"),
    "terms": tested.wald_test_terms(),
    "selection": tested.select(),
}
stem = Path(__file__).parent / sys.argv[1]
Path(f"{stem}.pickle").write_bytes(pickle.dumps(results))
figures = {name: each.to_dict() for name, each in results.items()}
figures["residuals"] = tested.resid.to_dict()
Path(f"{stem}.json").write_text(json.dumps(figures) + "\n")
