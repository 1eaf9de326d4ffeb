import json
import shlex

import numpy as np
import pandas as pd
import pytest

from errorfloor.cli import main
from errorfloor.cli.arguments import build_parser
from errorfloor.cli.files import load, read_bytes
from errorfloor.cli.problems import Log
from errorfloor.cli.table import read_table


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
            assert err.startswith("errorfloor: error: ") and "Unexpected" not in err
            return err

        def refusal(self, *options, file="houses.csv"):
            return self.error("report", file, "--target=price", *options)

        def corrected(self, *options, file="houses.csv"):
            """The options of the command that a refusal ends in."""
            words = shlex.split(self.refusal(*options, file=file).splitlines()[-1])
            assert words[:3] == ["errorfloor", "report", file]
            return words[3:]

    return Command()


@pytest.fixture
def read():
    """The table and the notes that the command gets from a file, without a fit."""

    def read(*options, file="houses.csv"):
        parsed, log = build_parser().parse_args(["report", file, "--target=price", *options]), Log()
        table = read_table(load(read_bytes(parsed.file), parsed, log), parsed, log)
        assert not log.problems
        return table, " ".join(log.notes)

    return read


@pytest.fixture
def assert_holds():
    def check(table, houses):
        np.testing.assert_array_equal(table.target, houses["price"])
        assert [name.lower() for name in table.features] == ["area", "district", "slope"]
        np.testing.assert_array_equal(table.features.iloc[:, [0, 2]], houses[["area", "slope"]])
        codes = pd.factorize(houses["district"], sort=True)[0]
        np.testing.assert_array_equal(table.features.iloc[:, 1].cat.codes, codes)

    return check
