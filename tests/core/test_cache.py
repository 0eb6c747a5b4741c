"""The compile cache, with two runs at once, an upgrade, and an install that cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bayeslr

SCRIPT = "import twice; print(twice.twice(2.5))"
MODULE = "from bayeslr.numerics.compiling import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n"


def start(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT], cwd=folder, env=environment, stdout=subprocess.PIPE
    )


def test_two_first_runs_at_once_leave_a_cache_that_works(tmp_path):
    (tmp_path / "twice.py").write_text(MODULE)
    together = [start(tmp_path), start(tmp_path)]
    assert [run.communicate()[0].strip() for run in together] == [b"5.0", b"5.0"]
    assert b"data loaded" in start(tmp_path, NUMBA_DEBUG_CACHE="1").communicate()[0]


def test_a_kernel_is_compiled_again_when_an_upgrade_changes_only_another_file(tmp_path):
    package = tmp_path / "bayeslr"
    shutil.copytree(Path(bayeslr.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "twice.py").write_text("from bayeslr.factor import FACTOR\n" + MODULE.replace("2", "FACTOR"))
    for factor, answer in ((2, b"5.0"), (20, b"50.0")):
        (package / "factor.py").write_text(f"FACTOR = {factor}\n")
        assert start(tmp_path).communicate()[0].strip() == answer


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "twice.py").write_text(MODULE)
    blocked = tmp_path / "__pycache__"
    blocked.write_text("A file in the folder's place stops even root.")
    run = start(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert run.communicate()[0].strip() == b"5.0"
