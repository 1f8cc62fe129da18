import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def survey():
    """Makes a table whose target has a spatial field, a slope, a rock effect and noise of 0.3."""

    def make(rows=400, seed=0):
        random = np.random.default_rng(seed)
        x, y = random.uniform(0, 1000, (2, rows))
        X = pd.DataFrame({"x": x, "y": y, "depth": random.normal(size=rows)})
        X["rock"] = random.choice(["basalt", "granite", "shale"], rows)
        field = 2 * np.sin(x / 60 + y / 90) * np.cos(y / 70 - x / 110)
        return X, (10 + field + X["depth"] + (X["rock"] == "shale") + random.normal(0, 0.3, rows)).to_numpy()

    return make
