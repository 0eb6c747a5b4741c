import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayeslr.cli.main import main


def shared_folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name the folder of real data that this test needs")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def data_dir():
    return shared_folder("BAYESLR_DATA")


@pytest.fixture(scope="session")
def reference_dir():
    return shared_folder("BAYESLR_REFERENCE")


@pytest.fixture(scope="session")
def synthetic_dir():
    return Path(__file__).parent / "reference"


@pytest.fixture
def run():
    """Run a command in this process, and give click's result."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
