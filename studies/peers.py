"""The normal-inverse-Wishart model as a careful user would write it in PyMC and in JAGS."""

import json
import math
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayeslr import Prior
from bayeslr.models.prior import SourcePrior
from bayeslr.types import Array, Problem


@dataclass(frozen=True)
class ReferenceCase:
    """A folder of background.csv, control.csv, recovered.csv and prior.json, read without bayeslr."""

    sources: list[Array]
    control: Array
    recovered: Array
    prior: Prior

    @classmethod
    def read(cls, folder: Path) -> ReferenceCase:
        prior = Prior.load(folder / "prior.json")
        features = list(prior.features)
        background = pd.read_csv(folder / "background.csv", dtype={"source": str}).groupby("source")
        items = [
            pd.read_csv(folder / f"{name}.csv")[features].to_numpy() for name in ("control", "recovered")
        ]
        return cls([rows[features].to_numpy() for _, rows in background], items[0], items[1], prior)


def reference_folder() -> Path:
    if not os.environ.get("BAYESLR_REFERENCE"):
        raise SystemExit("Set BAYESLR_REFERENCE to the folder of reference cases.")
    return Path(os.environ["BAYESLR_REFERENCE"])


def reference_answers() -> dict[str, Any]:
    return json.loads((reference_folder() / "answers.json").read_text())


class Covariance(NamedTuple):
    matrix: Any
    whitener: Any  # rows @ whitener have unit covariance
    log_det: Any

    @classmethod
    def of(cls, matrix: Any, size: int) -> Covariance:
        root = pt.linalg.cholesky(matrix, on_error="nan")
        inverse = pt.linalg.solve_triangular(root, pt.constant(np.eye(size)), lower=True, check_finite=False)
        return cls(matrix, inverse.T, 2 * pt.log(pt.diagonal(root)).sum())

    def log_density(self, offsets: Any, count: float) -> Any:
        """Give the log density of `count` centred normal rows whose scatter is that of `offsets`."""
        constant = self.log_det + offsets.shape[-1] * math.log(2 * math.pi)
        return -(count * constant + pt.square(offsets @ self.whitener).sum()) / 2


def inverse_wishart(name: str, df: float, scale: Array) -> Covariance:
    """Build it from Bartlett's factor of the Wishart precision."""
    size, root = len(scale), np.linalg.cholesky(scale)
    squares = pm.ChiSquared(f"{name}_diagonal", df - np.arange(size))
    factor = pt.sqrt(squares) * np.eye(size)
    if size > 1:
        below = np.tril_indices(size, -1)
        factor = factor[below].set(pm.Normal(f"{name}_below", shape=len(below[0])))
    half = pt.linalg.solve_triangular(factor, pt.constant(root.T), lower=True, check_finite=False)
    matrix = pm.Deterministic(name, half.T @ half, dims=("feature", "feature2"))
    log_det = np.linalg.slogdet(scale)[1] - pt.log(squares).sum()
    return Covariance(matrix, np.linalg.inv(root).T @ factor, log_det)


def normal_mean(name: str, prior: Prior | SourcePrior, covariance: Covariance) -> Any:
    if prior.mean_cov is None:
        return pm.MvNormal(name, prior.mean, cov=covariance.matrix / prior.kappa, dims="feature")
    standard = pm.Normal(f"{name}_standard", shape=len(prior.mean))
    return pm.Deterministic(name, prior.mean + np.linalg.cholesky(prior.mean_cov) @ standard, dims="feature")


def _reduced(rows: Array) -> Array:
    """Give at most as many rows as features, with the same scatter."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _population(sources: list[Array], mu: Any, between: Covariance, within: Covariance, reduce: bool) -> Any:
    """Give the log density of rows in sources, with the source means integrated out."""
    size, counts = sources[0].shape[1], np.array([len(rows) for rows in sources])
    means = np.array([rows.mean(axis=0) for rows in sources])
    residuals = _reduced(np.vstack(sources) - means.repeat(counts, axis=0))
    total = within.log_density(residuals, (counts - 1).sum()) - size * np.log(counts).sum() / 2
    for count in np.unique(counts):
        group = means[counts == count]
        offsets = group - mu
        if reduce and len(group) > size + 1:
            centre = group.mean(axis=0)
            offsets = pt.concatenate([_reduced(group - centre), math.sqrt(len(group)) * (centre - mu)[None]])
        total += Covariance.of(between.matrix + within.matrix / count, size).log_density(offsets, len(group))
    return total


def pymc_model(case: ReferenceCase, problem: Problem | None = None, *, reduce: bool = True) -> pm.Model:
    """Write the background's model, and with a problem the items' potentials "m1" and "m2" too.

    With `reduce`, the source means enter through their scatter alone, as they do in bayeslr.
    """
    prior, control, recovered = case.prior, case.control, case.recovered
    with pm.Model(coords={"feature": prior.features, "feature2": prior.features}) as model:
        between = inverse_wishart("B", prior.between_df, prior.between_scale)
        within = inverse_wishart("W", prior.within_df, prior.within_scale)
        parameters = normal_mean("mu", prior, between), between, within, reduce
        pm.Potential("background", _population(case.sources, *parameters))
        if problem == "common":
            pm.Potential("m1", _population([np.vstack([control, recovered])], *parameters))
            pm.Potential("m2", _population([control, recovered], *parameters))
        if problem == "specific":
            assert prior.source is not None
            own = inverse_wishart("W_s", prior.source.within_df, prior.source.within_scale)
            own_mean = normal_mean("mu_s", prior.source, own)
            pm.Potential("control", own.log_density(control - own_mean, len(control)))
            pm.Potential("m1", own.log_density(recovered - own_mean, len(recovered)))
            pm.Potential("m2", _population([recovered], *parameters))
    return model


# Every node is conjugate, so JAGS takes Gibbs steps. The rows enter through each source's mean and the
# within-source scatter, which folds into the prior of W.
JAGS_MODEL = """model {
  between ~ dwish(between_scale, between_df)
  within ~ dwish(within_scale, within_df)
  mu ~ dmnorm(mean, %s)
  for (i in 1:length(root_count)) {
    a[i, 1:p] ~ dmnorm(mu, between)
    scaled_mean[i, 1:p] ~ dmnorm(root_count[i] * a[i, 1:p], within)
  }
}"""


def _r_dump(values: dict[str, Any]) -> str:
    def literal(value: Any) -> str:
        numbers = f"c({', '.join(map(repr, np.ravel(value, order='F').tolist()))})"
        return f"structure({numbers}, .Dim = c{np.shape(value)})" if np.ndim(value) > 1 else numbers

    return "".join(f'"{name}" <- {literal(value)}\n' for name, value in values.items())


def _jags_data(case: ReferenceCase) -> dict[str, Any]:
    prior, replicates = case.prior, np.array([len(rows) for rows in case.sources])
    means = np.array([rows.mean(axis=0) for rows in case.sources])
    residuals = np.vstack(case.sources) - means.repeat(replicates, axis=0)
    strength: Any = prior.kappa if prior.mean_cov is None else np.linalg.inv(prior.mean_cov)
    return {
        "p": len(prior.mean),
        "scaled_mean": np.sqrt(replicates)[:, None] * means,
        "root_count": np.sqrt(replicates),
        "mean": prior.mean,
        "strength": (strength + np.transpose(strength)) / 2,
        "between_df": prior.between_df,
        "between_scale": prior.between_scale,
        "within_df": prior.within_df + (replicates - 1).sum(),
        "within_scale": prior.within_scale + residuals.T @ residuals,
    }


def child_seconds(command: list[str], folder: Path | str, env: dict[str, str] | None = None) -> float:
    """Run a command, and give its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _jags_seconds(folder: str, script: str) -> float:
    Path(folder, "run.cmd").write_text(script)
    return child_seconds(["jags", "run.cmd"], folder)


def run_jags(case: ReferenceCase, draws: int, seed: int = 1) -> tuple[xr.Dataset, float]:
    """Give one chain, and the CPU seconds of its updates alone: no compiling, and no writing of draws."""
    data, size = _jags_data(case), len(case.prior.mean)
    means = data["scaled_mean"] / data["root_count"][:, None]
    starts = _r_dump({"a": means, "mu": means.mean(axis=0), ".RNG.seed": seed})
    setup = "model in model.bug\ndata in data.R\ncompile\nparameters in starts.R\ninitialize\n"
    run = f"{setup}update 100\nmonitor mu\nmonitor between\nmonitor within\nupdate {draws}\n"
    with tempfile.TemporaryDirectory() as folder:
        precision = "strength * between" if case.prior.mean_cov is None else "strength"
        Path(folder, "model.bug").write_text(JAGS_MODEL % precision)
        Path(folder, "data.R").write_text(_r_dump(data))
        Path(folder, "starts.R").write_text(starts + '".RNG.name" <- "base::Mersenne-Twister"\n')
        seconds = _jags_seconds(folder, f"{run}exit\n") - _jags_seconds(folder, f"{setup}exit\n")
        _jags_seconds(folder, f"{run}coda *\nexit\n")
        values = pd.read_csv(Path(folder, "CODAchain1.txt"), sep=r"\s+", header=None)[1].to_numpy()
    columns = values.reshape(-1, draws).T[None]
    between, within = np.linalg.inv(np.moveaxis(columns[..., size:].reshape(1, draws, 2, size, size), 2, 0))
    dims = ("chain", "draw", "feature", "feature2")
    variables = {"mu": (dims[:3], columns[..., :size]), "B": (dims, between), "W": (dims, within)}
    return xr.Dataset(variables), seconds
