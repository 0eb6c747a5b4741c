from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayeslr.data.measurements import Case, Measurements
from bayeslr.data.reading import read_case
from bayeslr.evidence.checks import Checks, run_checks
from bayeslr.evidence.checks.predictive import Belief, excess_p_value, mean_p_value, scatter_p_value
from bayeslr.evidence.checks.shape import Leverages, anderson_darling
from bayeslr.models import prior_parts as parts
from bayeslr.models.prior import Prior
from bayeslr.models.prior_building import prior_from_beliefs, prior_from_data
from bayeslr.models.prior_predictive import prior_predictive

FEATURES = ["x1", "x2", "x3"]
BELIEFS = {"mean": [0, 0, 0], "between_sd": 1, "within_sd": 0.1, "strength": 30, "source_strength": 30}
PRIOR = prior_from_beliefs(FEATURES, **BELIEFS)


def case_of(background, control, recovered):
    sources, replicates, size = background.shape
    population = Measurements.from_rows(background.reshape(-1, size), np.arange(sources).repeat(replicates))
    return Case(population, Measurements.from_rows(control), Measurements.from_rows(recovered))


def tables(seed=0, sources=60):
    rng = np.random.default_rng(seed)
    effects, errors = rng.normal(size=(sources + 2, 1, 3)), rng.normal(0, 0.1, (sources + 2, 5, 3))
    return effects, errors, rng


def checks_of(rows, prior=PRIOR, problem="common", **options):
    return run_checks(case_of(rows[2:], rows[0], rows[1]), prior, problem, **options)


@pytest.mark.parametrize("problem", ["common", "specific"])
@pytest.mark.parametrize("conjugate", [False, True])
def test_false_alarms_are_rare_on_data_from_the_prior(problem, conjugate):
    prior = prior_from_beliefs(FEATURES, **BELIEFS | {"strength": 3, "within_sd": 0.5})
    if conjugate:
        prior = replace(
            prior, mean_cov=None, kappa=0.5, source=replace(prior.source, mean_cov=None, kappa=0.1)
        )
    drawn = prior_predictive(prior, draws=300, sources=16, replicates=4, rng=0)
    uneven = np.arange(56) % 4 <= np.arange(56) // 4 % 4
    alarms = 0
    for rows, own in zip(drawn.measurements.values, drawn.control.values, strict=True):
        case = case_of(rows[2:], own if problem == "specific" else rows[0], rows[1])
        case = replace(case, background=case.background.take_rows(uneven))
        alarms += bool(run_checks(case, prior, problem).warnings)
    assert alarms <= 15


@pytest.mark.parametrize(
    ("changed", "part"),
    [
        ({"mean": [3, 0, 0], "source_mean": [0, 0, 0]}, parts.MEAN),
        ({"between_sd": 5, "mean_sd": 0.2}, parts.BETWEEN),
        ({"between_correlation": 0.97, "mean_sd": 5, "source_mean_sd": 20}, parts.BETWEEN),
        ({"within_sd": 0.02, "source_within_sd": 0.1}, parts.WITHIN),
        ({"source_mean": [9, 0, 0]}, parts.SOURCE_MEAN),
        ({"source_within_sd": 0.01}, parts.SOURCE_WITHIN),
    ],
)
def test_a_conflict_names_the_part_at_fault_and_no_other(changed, part):
    effects, errors, _ = tables()
    checks = checks_of(effects + errors, prior_from_beliefs(FEATURES, **BELIEFS | changed), "specific")
    assert checks.conflicts == (part,)
    assert f"conflict in the {part}" in checks.warnings[0]


def test_a_vague_prior_whose_mean_is_the_truth_is_not_in_conflict():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 1, 10)) + rng.normal(0, 0.1, (300, 3, 10))
    prior = prior_from_beliefs([f"x{n + 1}" for n in range(10)], mean=[0] * 10, between_sd=1, within_sd=0.1)
    assert not checks_of(rows, prior).conflicts


def depart(name):
    effects, errors, rng = tables(sources=100)
    if name == "heavy tails":
        errors /= np.sqrt(rng.chisquare(4, (102, 5, 1)) / 4)
    elif name == "outlying replicate":
        errors[9, 3, 1] += 1
    elif name == "unequal spread":
        errors[2:] *= rng.lognormal(0, 0.5, (100, 1, 1))
    elif name == "non-normal population":
        effects[:, 0, 1] += rng.choice([-4, 4], 102)
    elif name == "item outside the background":
        effects[1] += 6
    else:
        errors[0, 0] += 1
    return effects + errors


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("heavy tails", "--model robust"),
        ("outlying replicate", "replicate 4 of source 7"),
        ("unequal spread", "--model robust"),
        ("non-normal population", "close to x2"),
        ("item outside the background", "the recovered item"),
        ("item's spread", "the control's rows"),
    ],
)
def test_each_departure_from_the_model_is_found(name, words):
    checks = checks_of(depart(name), None)
    assert checks[name].failed
    assert words in " ".join(checks.warnings)
    assert "conflict" not in " ".join(checks.warnings).lower()
    assert Checks.from_dict(checks.to_dict()) == checks


@pytest.mark.parametrize("problem", ["common", "specific"])
def test_items_that_merely_differ_raise_no_alarm(problem):
    effects, errors, _ = tables()
    effects[0], effects[1] = 1, -1
    assert not checks_of(effects + errors, problem=problem).warnings


def test_only_the_checks_that_apply_are_run():
    rows = depart("heavy tails")
    assert {check.kind for check in checks_of(rows, None)} == {"model"}
    robust = {check.name for check in checks_of(rows, model="robust")}
    assert robust == {*parts.POPULATION_PARTS, "item outside the background"}
    assert not any(
        "item" in check.name for check in run_checks(case_of(rows, rows[0], rows[1]).background, PRIOR)
    )


def test_p_values_are_unchanged_by_a_linear_map_and_by_the_order_of_rows():
    effects, errors, rng = tables(sources=20)
    rows, matrix = effects + errors, rng.normal(size=(3, 3)) * [[1e-9], [1], [1e5]]

    def mapped(part, *names):
        return replace(part, **{name: matrix @ getattr(part, name) @ matrix.T for name in names})

    prior = mapped(PRIOR, "mean_cov", "between_scale", "within_scale")
    prior = replace(prior, source=mapped(PRIOR.source, "mean_cov", "within_scale"))
    before, after = checks_of(rows, PRIOR, "specific"), checks_of(rows[:, ::-1] @ matrix.T, prior, "specific")
    assert [check.p_value for check in after] == pytest.approx([check.p_value for check in before], rel=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 1), (2, 2), (3, 2), (40, 1)])
def test_tiny_designs_and_tied_rows_are_handled(shape):
    rows = np.random.default_rng(0).normal(size=(*shape, 3))
    checks = run_checks(case_of(rows, np.zeros((3, 3)), np.zeros((1, 3))), PRIOR, "specific")
    assert all(check.p_value is None or 0 <= check.p_value <= 1 for check in checks)
    assert "not tested" in repr(checks)


def test_a_prior_made_from_the_background_is_noticed(synthetic_dir):
    files = [
        synthetic_dir / "synthetic-1d-gap0" / f"{name}.csv" for name in ("background", "control", "recovered")
    ]
    checks = run_checks(read_case(*files, source="source"), prior_from_data(files[0], source="source"))
    assert "count twice" in checks.warnings[0]


@pytest.mark.parametrize(
    ("name", "conflicts"),
    [
        ("panes-AA-AA-expert2", (parts.MEAN, parts.SOURCE_MEAN)),
        ("panes-AA-AA-expert1", ()),
        ("windows-1-1", ()),
    ],
)
def test_only_the_prior_from_another_maker_is_flagged(reference_dir, name, conflicts):
    folder = reference_dir / name
    case = read_case(
        *(folder / f"{role}.csv" for role in ("background", "control", "recovered")), source="source"
    )
    assert run_checks(case, Prior.load(folder / "prior.json"), "specific").conflicts == conflicts


@pytest.mark.parametrize(("size", "df", "prior_df"), [(1, 4, 200), (3, 2, 300), (4, 30, 500)])
def test_scatter_p_values_are_uniform(size, df, prior_df):
    rng, belief = np.random.default_rng(0), Belief(prior_df, np.eye(size))
    covariances = stats.invwishart.rvs(prior_df, np.eye(size), 400, rng).reshape(-1, size, size)
    rows = rng.normal(size=(400, df, size)) @ np.linalg.cholesky(covariances).mT
    for test in (scatter_p_value, excess_p_value):
        assert (
            stats.kstest([test(belief, scatter, df) for scatter in rows.mT @ rows], "uniform").statistic < 0.1
        )


def test_mean_p_value_has_the_t_and_normal_limits():
    offset, belief = np.array([3.0]), Belief(6, np.array([[6.0]]))
    assert mean_p_value(offset, belief, 1) == pytest.approx(2 * stats.t.sf(3, 6))
    assert mean_p_value(offset, belief, 1, np.array([[1e-9]])) == pytest.approx(
        2 * stats.t.sf(3, 6), rel=1e-4
    )
    assert mean_p_value(offset, belief, 1e-9, np.eye(1)) == pytest.approx(2 * stats.norm.sf(3), rel=1e-4)


def test_outlier_p_value_is_that_of_grubbs():
    values = np.r_[np.random.default_rng(0).normal(size=19), 5]
    others = values[:-1]
    t = (5 - others.mean()) / others.std(ddof=1) / np.sqrt(1 + 1 / 19)
    worst = Leverages.within(Measurements.from_rows(values[:, None])).worst()
    assert worst == pytest.approx((19, t, 20 * 2 * stats.t.sf(t, 18)))


def test_kurtosis_p_value_is_close_to_scipy():
    values = np.random.default_rng(0).standard_t(7, 300)
    expected = stats.kurtosistest(values, alternative="greater").pvalue
    p_value = Leverages.within(Measurements.from_rows(values[:, None])).kurtosis()[1]
    assert stats.norm.isf(p_value) == pytest.approx(stats.norm.isf(expected), abs=0.1)


def test_anderson_darling_rejects_at_its_level():
    p_values = np.array([anderson_darling(row) for row in np.random.default_rng(0).normal(size=(10_000, 12))])
    assert (p_values < 0.01).mean() == pytest.approx(0.01, abs=0.003)
