import math

import numpy as np
import pymc as pm
import pytest
from scipy.integrate import quad
from scipy.stats import norm, t

from bayeslr import PymcLikelihood
from bayeslr.evidence.weigh import weigh_briefly
from bayeslr.models.pymc import compiled
from bayeslr.models.pymc.latent import Integral


def test_an_unknown_source_is_integrated_out(monkeypatch):
    """The specific source is at 0, and another is a unit normal about the population mean."""
    with pm.Model() as model:
        mu = pm.Normal("mu")
        other = pm.Normal("other", mu)
        pm.Potential("m1", pm.math.constant(norm.logpdf(6, 0, 0.5)))
        pm.Normal("m2", other, 0.5, observed=6.0)
    likelihood, rng = PymcLikelihood(model, m1="m1", m2="m2", latent="other"), np.random.default_rng(1)
    likelihood.log_moment(1, 1, rng)
    monkeypatch.setattr(compiled, "FAST", compiled.INTERPRETED)
    monkeypatch.setattr("bayeslr.models.pymc.likelihood.BATCH", 512)
    result = weigh_briefly(likelihood, precision=0.01, draws=64, rng=1)
    exact = norm.logpdf(6, 0, 0.5) - norm.logpdf(6, 0, 1.5)
    assert result.converged and result.log10_bf == pytest.approx(exact / math.log(10), abs=0.03)
    assert "cannot show whether it is infinite" in result.warnings[0]
    posterior = likelihood.posterior("M2", 64, rng)
    assert list(posterior) == ["mu"]
    exact = norm.logpdf(6, 0, 0.5) - norm.logpdf(6, posterior["mu"], math.sqrt(1.25))
    assert likelihood.log_lr(posterior) == pytest.approx(exact, abs=0.03)


def test_an_integrand_with_two_peaks_agrees_with_quadrature():
    rows = np.array([-1.0, -1.1, 1.0, 1.1])

    def joint(parameters, effects):
        gaps, variance = rows - effects, parameters[0] ** 2
        height = norm.logpdf(effects[:, 0]) + t.logpdf(gaps, 3, scale=parameters[0]).sum(axis=1)
        return np.column_stack([height, (4 * gaps / (3 * variance + gaps**2)).sum(axis=1) - effects[:, 0]])

    rng, scales = np.random.default_rng(0), np.array([[0.2], [0.5], [2.0]])
    values, errors = Integral(joint, rng.normal(rng.choice([-1, 1], (500, 1)), 0.2))(scales).T
    exact = [quad(lambda a, s=s: np.exp(joint(s, np.array([[a]]))[0, 0]), -6, 6)[0] for s in scales]
    assert np.all(np.abs(values - np.log(exact)) < np.minimum(2 * errors, 0.15))
