"""The normal model written in PyMC, against the reference answers and against the built-in model."""

import json
import math
from dataclasses import replace

import arviz
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy.stats import multivariate_normal

import bayeslr
from bayeslr import PymcLikelihood
from bayeslr.models.pymc import compiled


def one_feature(case):
    """With one feature an inverse-Wishart is an inverse gamma. The background's sources are balanced."""
    prior, rows = case.prior, np.array(case.sources)[..., 0]
    control, recovered = case.control[:, 0], case.recovered[:, 0]

    def marginal(rows):
        sources, count = np.atleast_2d(rows).shape
        means, of_mean = rows.mean(axis=-1), between + within / count
        scatter = np.square(rows - means[..., None]).sum()
        squares = (sources * (means.var() + (means.mean() - mu) ** 2)) / of_mean + scatter / within
        logs = sources * (pm.math.log(of_mean * count) + (count - 1) * pm.math.log(within))
        return -(squares + logs + rows.size * math.log(2 * math.pi)) / 2

    with pm.Model() as model:
        mu = pm.Normal("mu", prior.mean[0], math.sqrt(prior.mean_cov[0, 0]))
        between = pm.InverseGamma("B", prior.between_df / 2, prior.between_scale[0, 0] / 2)
        within = pm.InverseGamma("W", prior.within_df / 2, prior.within_scale[0, 0] / 2)
        pm.Potential("background", marginal(rows))
        pm.Potential("m1", marginal(np.r_[control, recovered]))
        pm.Potential("m2", marginal(control) + marginal(recovered))
    return PymcLikelihood(model, m1="m1", m2="m2")


def exact_log_lr(case, draw):
    def density(rows):
        covariance = float(draw["B"]) + float(draw["W"]) * np.eye(len(rows))
        return multivariate_normal.logpdf(rows[:, 0] - float(draw["mu"]), cov=covariance)

    return (
        density(np.vstack([case.control, case.recovered])) - density(case.control) - density(case.recovered)
    )


@pytest.fixture(scope="module")
def answers(synthetic_dir):
    return json.loads((synthetic_dir / "answers.json").read_text())


@pytest.fixture(scope="module")
def far(peers, synthetic_dir):
    case = peers.ReferenceCase.read(synthetic_dir / "synthetic-1d-gap70")
    likelihood = one_feature(case)
    return case, likelihood, bayeslr.weigh(likelihood, draws=2048, rng=1)


def test_the_headline_is_right_where_the_posteriors_do_not_overlap(far, answers):
    result, answer = far[2], answers["synthetic-1d-gap70"]["common"]
    assert result.log10_bf == pytest.approx(answer["by_quadrature"], abs=0.02)
    assert result.log10_lr_sd == pytest.approx(answer["log10_lr_sd"], abs=0.15)
    assert result.converged and not result.warnings
    assert not any(average.reliable for average in result.averages)


def test_the_lr_function_is_eq_5(far):
    case, likelihood, result = far
    draw = result.posterior.isel(chain=[1], draw=[3])
    assert likelihood.log_lr(draw)[0, 0] == pytest.approx(exact_log_lr(case, draw.squeeze()))
    with pytest.raises(bayeslr.InputError, match="needs values of 'W'"):
        likelihood.log_lr(draw.drop_vars("W"))


def test_the_built_in_sampler_agrees(far, synthetic_dir):
    folder = synthetic_dir / "synthetic-1d-gap70"
    tables = [folder / f"{name}.csv" for name in ("background", "control", "recovered")]
    ours = bayeslr.compare(*tables, source="source", prior=folder / "prior.json", rng=1)
    for pair in ((ours.posterior, far[2].posterior), (ours.posterior_m1, far[2].posterior_m1)):
        for name in ("mu", "B", "W"):
            values = [xr.Dataset({name: posterior[name].squeeze(drop=True)}) for posterior in pair]
            error = math.hypot(*(float(arviz.mcse(one)[name]) for one in values))
            assert abs(values[0][name].mean() - values[1][name].mean()) < 4 * error


def test_the_built_in_draws_follow_pymcs_density_with_two_features(peers, synthetic_dir, monkeypatch):
    """Stein's identities: under the right density, E[score] = 0 and E[score x'] = -I."""
    monkeypatch.setattr(compiled, "FAST", compiled.INTERPRETED)
    folder = synthetic_dir / "synthetic-singletons"
    case = peers.ReferenceCase.read(folder)
    tables = [folder / f"{name}.csv" for name in ("background", "control", "recovered")]
    posterior = bayeslr.compare(*tables, source="source", prior=case.prior, rng=1).posterior
    draws = {name: np.vstack(posterior[name].values)[::12] for name in ("mu", "B", "W")}
    columns = []
    for name, scale in (("B", case.prior.between_scale), ("W", case.prior.within_scale)):
        root = np.linalg.cholesky(scale)
        factor = np.linalg.cholesky(root.T @ np.linalg.inv(draws[name]) @ root)
        columns += [2 * np.log(factor[:, 0, 0]), 2 * np.log(factor[:, 1, 1]), factor[:, 1, 0]]
    standard = np.linalg.solve(np.linalg.cholesky(case.prior.mean_cov), (draws["mu"] - case.prior.mean).T)
    points = np.column_stack([*columns, *standard])
    model = PymcLikelihood(peers.pymc_model(case, "common"), m1="m1", m2="m2")._model
    scores = model.evaluate_each(points, 0)[:, 2:]
    offsets = points - points.mean(axis=0)
    residuals = np.hstack([scores, np.reshape(scores[:, :, None] * offsets[:, None] + np.eye(8), (-1, 64))])
    assert np.abs(residuals.mean(axis=0) / residuals.std(axis=0)).max() < 4.5 / math.sqrt(len(points))


def test_the_same_seed_repeats_whatever_ran_before(far):
    first, _, again = (far[1].log_moment(1, 0.1, np.random.default_rng(seed)) for seed in (5, 6, 5))
    assert first == again


def test_experts_reports_and_files_take_it(far, tmp_path):
    experts = bayeslr.Experts.of({"again": far[1], "before": far[2]}, precision=0.02, rng=2)
    assert experts["again"].log10_bf == pytest.approx(far[2].log10_bf, abs=0.03)
    bayeslr.report.write_report(far[2], tmp_path / "page.html")
    assert f"{far[2].log10_bf:.3f}" in (tmp_path / "page.html").read_text("utf-8")
    far[2].save(tmp_path / "result.nc")
    xr.testing.assert_equal(bayeslr.load_result(tmp_path / "result.nc").posterior, far[2].posterior)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergences_and_poor_mixing_reach_the_warnings(far, monkeypatch):
    target = far[1]._target(0.0)
    monkeypatch.setattr(target, "kernels", [replace(target.kernels[0], step=30.0)])
    monkeypatch.setattr(far[1], "_max_draws", 1)
    result = bayeslr.weigh(far[1], draws=512, rng=1)
    said = " ".join(result.warnings)
    assert not result.converged
    assert "divergent transitions under M2" in said and "mix poorly" in said
