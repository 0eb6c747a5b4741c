import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def tables():
    """A background of 14 sources, and 12 others as controls (3 rows each) and recovered items (2)."""
    rng = np.random.default_rng(0)

    def table(means, replicates):
        rows = means.repeat(replicates, axis=0) + rng.normal(size=(len(means) * replicates, 2))
        labels = [f"s{index}" for index in range(len(means)) for _ in range(replicates)]
        return pd.DataFrame({"pane": labels, "a": rows[:, 0], "b": rows.sum(axis=1)})

    population, tested = 6 * rng.normal(size=(14, 2)), 6 * rng.normal(size=(12, 2))
    return table(population, 4), table(tested, 3), table(tested, 2)


@pytest.fixture
def files(tables, tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in ("background", "controls", "recovered")]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    return paths
