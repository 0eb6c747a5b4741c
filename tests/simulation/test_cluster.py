"""The command on real Dask processes, all bound to the loopback address."""

import json
import signal
import subprocess
import sys
import time

import pytest

from bayeslr import InputError, study

LOOPBACK = "127.0.0.1"
SETTINGS = {"sizes": "10,1000", "scenarios": "normal", "replicates": 16}
WORDS = [word for name, value in SETTINGS.items() for word in (f"--{name}", str(value))]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Cluster:
    def __init__(self, folder):
        self.processes, file = [], folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        worker = ("worker", self.address, "--no-nanny", "--nthreads", "1", "--local-directory", folder)
        self.workers = [self._start(*worker), self._start(*worker)]

    def _start(self, *words):
        binding = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        self.processes.append(subprocess.Popen([sys.executable, "-m", "dask", *words, *binding], **QUIET))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("dask"))
    yield started
    started.close()


@pytest.fixture(scope="module")
def expected():
    return study.consistency(**SETTINGS, workers=0, rng=5).data


def parts(folder):
    return len(list(folder.glob("parts/[0-9]*.npz")))


def test_killed_clients_and_workers_leave_the_result_as_it_was(cluster, expected, tmp_path):
    command = [sys.executable, "-m", "bayeslr", "study", "consistency", "-o", tmp_path, *WORDS]
    client = subprocess.Popen([*command, "--scheduler", cluster.address, "--seed", "5"], **QUIET)
    cluster.processes.append(client)
    wait_for(lambda: parts(tmp_path) or client.poll() is not None)
    client.kill()
    assert client.wait() == -signal.SIGKILL

    seen = []

    def kill_a_worker(done, total):
        seen.append(done)
        if len(seen) == 3:
            cluster.workers[0].kill()

    resumed = study.consistency(tmp_path, **SETTINGS, scheduler=cluster.address, progress=kill_a_worker)
    assert 0 < seen[0] < seen[3] <= 64
    assert resumed.data.identical(expected)


def test_the_command_prints_json_and_writes_a_report(cluster, run, tmp_path):
    (tmp_path / "study.toml").write_text('problem = "specific"\nfactor = 5\nsizes = [10]\ngrow = "control"')
    words = ["study", "agreement", "-o", tmp_path, "--settings", tmp_path / "study.toml", "--replicates", 2]
    done = run(*words, "--scheduler", cluster.address, "--json", "--report", tmp_path / "own.html")
    printed = json.loads(done.stdout)
    assert (printed["problem"], printed["factor"], printed["failed"]) == ("specific", 5, 0)
    assert "Replicates" in done.stderr
    assert "Agreement study" in (tmp_path / "own.html").read_text()
    here = study.agreement(settings=tmp_path / "study.toml", replicates=2, workers=0, rng=printed["seed"])
    assert study.load(tmp_path).data.identical(here.data)
    refused = run(*words, "--factor", 3)
    assert (refused.exit_code, "factor is 5.0 there and 3.0 here" in refused.stderr) == (2, True)


def test_a_lost_or_absent_scheduler_is_named(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("bayeslr.simulation.cluster.CONNECT_SECONDS", 1)

    def kill_the_scheduler(done, total):
        if done:
            cluster.scheduler.kill()

    with pytest.raises(InputError, match="run the same command to resume"):
        study.consistency(tmp_path, **SETTINGS, scheduler=cluster.address, progress=kill_the_scheduler)
    assert parts(tmp_path)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        study.consistency(tmp_path, **SETTINGS, scheduler=cluster.address)


def test_a_local_cluster_runs_from_a_script_with_no_main_guard(expected, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import bayeslr\nprint('ran')\n"
        f"bayeslr.study.consistency(**{SETTINGS}, workers=1, rng=5).save({str(tmp_path / 'out.nc')!r})"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "ran\n"
    assert study.load(tmp_path / "out.nc").data.identical(expected)
