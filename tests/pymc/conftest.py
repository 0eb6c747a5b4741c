import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def peers():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "studies" / "peers.py")))
