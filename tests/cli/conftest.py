import json

import numpy as np
import pandas as pd
import pytest

from errorfloor.cli import main


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, 60).round(1),
            "district": rng.choice(["North", "Old Town", "Södermalm"], 60),
            "slope": rng.normal(size=60).round(2),
        }
    )
    mean = 11 * data["area"] + 300 * (data["district"] == "North")
    return data.assign(price=(mean + rng.normal(0, 90, 60)).round(2))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run the command and return what it printed. `report` and `refusal` read houses.csv."""

    class Command:
        def __call__(self, *argv):
            status, (out, err) = main(argv), capsys.readouterr()
            assert (status, err) == (0, "")
            return out

        def report(self, *options, file="houses.csv"):
            return json.loads(self("report", file, "--target=price", "--format=json", *options))

        def error(self, *argv):
            status, (out, err) = main(argv), capsys.readouterr()
            assert (status, out) == (1, "")
            assert err.startswith("errorfloor: error: ") and err.count("\n") == 1
            return err

        def refusal(self, *options, file="houses.csv"):
            return self.error("report", file, "--target=price", *options)

    return Command()
