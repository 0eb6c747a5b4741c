"""The true LR, the maximum likelihood estimate and the distances, against SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from bayeslr.data.measurements import Measurements
from bayeslr.datasets import GLASS
from bayeslr.models.plugin import NormalPlugin
from bayeslr.simulation import lemmas
from bayeslr.simulation.lemmas import Approximation
from bayeslr.simulation.normal import Normal
from bayeslr.simulation.samplers import Rows
from bayeslr.simulation.truth import Mixture, log10_lr, log10_plugin_lr

NORMAL = Normal(np.array([1.0, -2]), np.array([[2, 0.7], [0.7, 1]]), np.array([[0.3, -0.1], [-0.1, 0.2]]))
ROWS = Rows(("a", "b"), "common", "normal")


def case(seed=0, control=4, normal=NORMAL, sources=8):
    rng = np.random.default_rng(seed)
    background = ROWS.joined(ROWS.sources(normal, sources, 3, rng), ROWS.sources(normal, sources, 1, rng))
    return background, ROWS.sources(normal, 1, control, rng), ROWS.sources(normal, 1, 2, rng)


def log_density(normal, rows):
    """The rows of one source as one long normal vector."""
    count = len(rows)
    covariance = np.kron(np.ones((count, count)), normal.between) + np.kron(np.eye(count), normal.within)
    return stats.multivariate_normal(np.tile(normal.mean, count), covariance).logpdf(rows.ravel())


def differences(function, size, step=1e-5):
    return np.array([(function(step * unit) - function(-step * unit)) / (2 * step) for unit in np.eye(size)])


@pytest.mark.parametrize("population", [Mixture.of(NORMAL), Mixture.clustered(NORMAL)])
def test_true_lr_is_a_ratio_of_full_densities(population):
    _, control, recovered = case()
    source = Normal.one_source(control.means[0], 2 * NORMAL.within)

    def density(rows):
        return sum(share * math.exp(log_density(one, rows)) for share, one in zip(*population, strict=True))

    common = density(np.vstack([control.values, recovered.values])) / density(control.values)
    specific = stats.multivariate_normal(source.mean, source.within).pdf(recovered.values).prod()
    for problem, numerator in {"common": common, "specific": specific}.items():
        found = log10_lr(population, source, control.summary, recovered.summary, problem)
        assert found == pytest.approx(math.log10(numerator / density(recovered.values)))


def test_clusters_keep_the_mean_and_the_between_covariance():
    shares, clusters = Mixture.clustered(Normal(*GLASS[1:]))
    means = np.array([one.mean for one in clusters])
    assert shares @ means == pytest.approx(GLASS.mean)
    assert np.cov(means.T, aweights=shares, ddof=0) + clusters[0].between == pytest.approx(GLASS.between)


@pytest.mark.parametrize("problem", ["common", "specific"])
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_plugin_ratio_from_summaries_is_the_plugin_models(problem, rows):
    data = case(control=rows)
    expected = NormalPlugin(data[0], problem).pairs(*data[1:]).log10_lr.item()
    assert log10_plugin_lr(*(part.summary for part in data), problem) == pytest.approx(expected)


def test_score_and_observed_information_match_finite_differences():
    data = case()[0].summary
    slopes = differences(lambda step: NORMAL.moved(step).log_likelihood(data), 8)
    assert NORMAL.score(data) == pytest.approx(slopes, rel=1e-6)
    hessian = differences(lambda step: NORMAL.moved(step).score(data), 8)
    assert NORMAL.information(data) == pytest.approx(-hessian, rel=1e-5, abs=1e-6)


def test_balanced_mle_is_the_closed_form_and_there_both_informations_agree():
    data = ROWS.sources(NORMAL, 30, 4, np.random.default_rng(1)).summary
    estimate, within = lemmas.maximum_likelihood(data, NORMAL), data.within_scatter / 90
    assert estimate.within == pytest.approx(within, rel=1e-4)
    assert estimate.between == pytest.approx(data.between_scatter / 30 - within / 4, rel=1e-4)
    assert estimate.information(data) == pytest.approx(estimate.information(data, expected=True), abs=0.5)


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_lemma_3_1_matches_a_numerical_delta_method_in_other_parameters(problem):
    """One feature, log variances, and SciPy's optimiser on the rows under M2."""
    normal, rng = Normal(np.ones(1), np.eye(1) * 4, np.eye(1) / 2), np.random.default_rng(3)
    rows = Rows(("a",), problem, "normal")
    data = [rows.sources(normal, *shape, rng) for shape in ((6, 3), (1, 5), (1, 2))]
    background, control, recovered = (part.values for part in data)

    def models(x):
        population = Normal(x[:1], np.exp(x[1]) * np.eye(1), np.exp(x[2]) * np.eye(1))
        own = population if problem == "common" else Normal.one_source(x[3:4], np.exp(x[4]) * np.eye(1))
        return population, own

    def height(x):
        population, own = models(x)
        sources = [*np.split(background, 6), recovered]
        return sum(log_density(population, source) for source in sources) + log_density(own, control)

    def log_lr(x):
        population, own = models(x)
        both = log_density(own, np.vstack([control, recovered])) - log_density(own, control)
        return both - log_density(population, recovered)

    size = 3 if problem == "common" else 5
    best = optimize.minimize(lambda x: -height(x), np.zeros(size)).x
    hessian = differences(lambda u: differences(lambda v: height(best + u + v), size, 1e-3), size, 1e-3)
    gradient = differences(lambda step: log_lr(best + step), size)
    log_sd = log_lr(best) + math.log(gradient @ np.linalg.solve(-hessian, gradient)) / 2
    found = lemmas.lemma_3_1(*(part.summary for part in data), problem)
    assert np.array(found) * math.log(10) == pytest.approx([log_lr(best), log_sd], abs=2e-3)


def test_lemma_3_1_does_not_depend_on_units():
    data = [part.summary for part in case()]
    scaled = [part.mapped(np.array([5.0, 5]), np.array([[1e-9, 0], [1e3, 1e4]])) for part in data]
    assert lemmas.lemma_3_1(*scaled, "specific") == pytest.approx(lemmas.lemma_3_1(*data, "specific"))


def test_lemma_3_1_is_undefined_on_the_boundary_and_for_a_tiny_control():
    background, *items = case(normal=NORMAL._replace(between=np.zeros((2, 2))))
    alike = Measurements.from_rows(background.residuals + NORMAL.mean, background.codes)
    assert np.isnan(lemmas.lemma_3_1(alike.summary, *(one.summary for one in items), "common")).all()
    assert np.isnan(lemmas.lemma_3_1(*(part.summary for part in case(control=2)), "specific")).all()


@pytest.mark.parametrize("shift", [0, -900, 900])
def test_distances_are_total_variations_at_any_magnitude(shift):
    def total_variation(first, second):
        return integrate.quad(
            lambda x: abs(first.pdf(x) - second.pdf(x)) / 2, -20, 40, points=[9, 11], limit=200
        )[0]

    def approximation(mean, sd):
        return Approximation(math.log10(mean) + shift, math.log10(sd) + shift)

    narrow, wide = stats.norm(10, 1), stats.norm(11, 1.6)
    exact = total_variation(narrow, wide)
    assert lemmas.distance_between(approximation(11, 1.6), approximation(10, 1)) == pytest.approx(
        exact, abs=1e-4
    )
    draws = np.log10(narrow.rvs(200_000, random_state=1)) + shift
    assert lemmas.distance_from_draws(draws, approximation(11, 1.6)) == pytest.approx(exact, abs=0.01)
    floors = [lemmas.distance_from_draws(some, approximation(10, 1)) for some in np.split(draws, 50)]
    assert np.mean(floors) == pytest.approx(lemmas.distance_floor(4000), rel=0.1)


def test_an_infinite_sd_is_as_far_as_can_be():
    endless = Approximation(0, math.inf)
    assert lemmas.distance_from_draws(np.zeros(10), endless) == 1
    assert lemmas.distance_between(endless, Approximation(1, 0)) == pytest.approx(1)
