import pytest

from bayeslr import fire


@pytest.fixture(scope="session")
def library():
    return fire.synthetic_library()


@pytest.fixture(scope="session")
def narrow_library(library):
    """Fewer ions, which makes every fit several times quicker."""
    return fire.read_library(library, mz=(40, 110))


@pytest.fixture(scope="session")
def quick():
    return fire.Settings(mixtures=2000, folds=4)


@pytest.fixture(scope="session")
def model(library, quick):
    return fire.train(library, settings=quick, repeats=2, bootstrap=40, rng=1)


@pytest.fixture(scope="session")
def samples():
    return fire.synthetic_samples()


@pytest.fixture(scope="session")
def standin(data_dir):
    return fire.read_library(data_dir / "fire-standin" / "library.csv")
