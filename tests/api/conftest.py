import numpy as np
import pandas as pd
import pytest

import errorfloor as ef


def make_wages(nobs=150):
    """wage depends on age and region, with noise of variance 1; luck is irrelevant."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "age": rng.uniform(20, 60, nobs),
            "region": rng.choice(["north", "south", "west"], nobs),
            "luck": rng.normal(size=nobs),
        },
        index=pd.Index(rng.permutation(nobs) + 1000),
    )
    mean = 3 * np.sin(data["age"] / 6) + 3 * (data["region"] == "south")
    return data.assign(wage=mean + rng.normal(size=nobs))


@pytest.fixture
def wages():
    return make_wages()


@pytest.fixture(scope="session")
def fitted():
    return ef.ErrorFloor.from_formula("wage ~ age + C(region) + luck", make_wages()).fit(n_jobs=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
