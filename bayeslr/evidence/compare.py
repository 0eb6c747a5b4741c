"""The main job: weigh a control item against a recovered one, given a background."""

from dataclasses import replace
from typing import Literal, Unpack, overload

import numpy as np

from bayeslr.data.measurements import Case
from bayeslr.data.reading import Data, Item, ReadOptions, Source, read_case
from bayeslr.errors import InputError
from bayeslr.evidence.checks import run_checks
from bayeslr.evidence.result import Comparison, PluginComparison
from bayeslr.evidence.verbal import VerbalScale, as_scale
from bayeslr.evidence.weigh import check_prior_odds, weigh
from bayeslr.evidence.wording import prior_note
from bayeslr.models.plugin import Plugin
from bayeslr.models.prior import Prior, as_prior
from bayeslr.models.registry import PLUG_IN, build_model, build_scorer
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import PathLike, Problem, Seed

PLAINLY_DIFFERENT = -30
UNEXPLAINED = (
    "Do not report this value as support for M1. The items differ by far more than a source's replicates "
    "do, and the Bayes factor is above 1 only because the population explains the recovered item worse "
    "still. Check the item's units and the background, and compare with --model robust."
)


class Options(ReadOptions, total=False):
    """The keywords of `compare` that do not decide the kind of its result."""

    source: Source
    problem: Problem
    prior: Prior | PathLike | None
    precision: float | None
    draws: int | None
    verbal: VerbalScale | PathLike | None
    prior_odds: float | None
    rng: Seed


@overload
def compare(
    background: Data,
    control: Item,
    recovered: Item,
    *,
    model: Literal["normal", "robust"] = "normal",
    **options: Unpack[Options],
) -> Comparison: ...


@overload
def compare(
    background: Data,
    control: Item,
    recovered: Item,
    *,
    model: Literal["normal-plugin", "kernel-plugin"],
    **options: Unpack[Options],
) -> PluginComparison: ...


def compare(
    background: Data,
    control: Item,
    recovered: Item,
    *,
    source: Source = None,
    problem: Problem = "common",
    prior: Prior | PathLike | None = None,
    model: str = "normal",
    precision: float | None = None,
    draws: int | None = None,
    verbal: VerbalScale | PathLike | None = None,
    prior_odds: float | None = None,
    rng: Seed = None,
    **reading: Unpack[ReadOptions],
) -> Comparison | PluginComparison:
    """Give the Bayes factor for "same source", with a credible interval for the likelihood ratio.

    Parameters
    ----------
    background : path, DataFrame, xarray object or array
        Replicate measurements of sources from the relevant population.
    control, recovered : the same kinds, or the name of a source
        The two items' replicates. A source named in the background leaves it.
    source : str or array
        The background's column of source labels, or the labels themselves.
    problem : {"common", "specific"}
        Whether the items share some unknown source, or the recovered one is from the control's.
    prior : Prior or path, optional
        By default, a weak one made from the background.
    model : {"normal", "robust", "normal-plugin", "kernel-plugin"}
    precision : float, optional
        Work goes on until the standard error of `log10_bf` is at most this: by default 0.005, or 0.1
        for the robust model.
    draws : int, optional
        The least number of posterior draws under each proposition: by default 4096, or 1024.
    verbal : VerbalScale or path, optional
        By default, Evett's scale.
    prior_odds : float, optional
        The odds of M1 to M2. Posterior odds are given only with these.
    rng : int or Generator, optional
        The same seed gives the same result. The result records the seed that it used.
    **reading
        `features`, `fragment`, `log10`, `ratio_to`, `sheet` and `decimal`: see `ReadOptions`.

    Returns
    -------
    Comparison, or PluginComparison for a plug-in model

    Examples
    --------
    >>> from bayeslr.datasets import synthetic_glass
    >>> result = compare(*synthetic_glass(), source="source", rng=1)
    >>> result.log10_bf_mcse <= 0.005
    True
    >>> result.interval(0.95).log10_lower < result.log10_bf < result.interval(0.95).log10_upper
    True
    """
    given = as_prior(prior)
    features = None if given is None else given.features
    case = read_case(background, control, recovered, source=source, default_features=features, **reading)
    if model in PLUG_IN:
        check_prior_odds(prior_odds)
        log10_lr, notes = _plugin_ratio(case, model, given, problem)
        checks = run_checks(case, None, problem, model=model.removesuffix("-plugin"))
        return PluginComparison(
            log10_lr=log10_lr,
            model=model,
            problem=problem,
            case=case,
            checks=checks,
            verbal=as_scale(verbal),
            prior_odds=prior_odds,
            warnings=[*case.warnings, *notes, *checks.warnings],
        )
    return compare_case(
        case,
        given,
        problem,
        model,
        precision=precision,
        draws=draws,
        verbal=verbal,
        prior_odds=prior_odds,
        rng=rng,
    )


def _plugin_ratio(
    case: Case, name: str, prior: Prior | None, problem: Problem
) -> tuple[float, tuple[str, ...]]:
    plugin = build_scorer(name, case.background, prior, problem, np.random.default_rng(0))
    assert isinstance(plugin, Plugin)
    value = float(plugin.pairs(case.control, case.recovered).log10_lr[0, 0])
    return value, (*plugin.warnings, *plugin.notes(case.control))


def _plainly_differ(case: Case) -> bool:
    try:
        return _plugin_ratio(case, "normal-plugin", None, "common")[0] < PLAINLY_DIFFERENT
    except InputError:
        return False


def compare_case(
    case: Case,
    prior: Prior | None,
    problem: Problem = "common",
    model: str = "normal",
    *,
    precision: float | None = None,
    draws: int | None = None,
    verbal: VerbalScale | PathLike | None = None,
    prior_odds: float | None = None,
    rng: Seed = None,
) -> Comparison:
    """Do what `compare` does under a Bayesian model, for data that are already read."""
    seed = recordable_seed(rng)
    built = build_model(model, case.background, prior, problem, np.random.default_rng(seed).spawn(1)[0])
    checks = run_checks(case, prior, problem, model=model)
    likelihood = built.likelihood(case.control, case.recovered)
    evidence = weigh(
        likelihood, precision=precision, draws=draws, verbal=verbal, prior_odds=prior_odds, rng=seed
    )
    plugin: tuple[float | None, tuple[str, ...]]
    try:
        plugin = _plugin_ratio(case, "normal-plugin", None, problem)
    except InputError:
        plugin = None, ("The background is too small for the plug-in ratio's estimates.",)
    warnings = [*evidence.warnings, *case.warnings, *built.warnings, *checks.warnings]
    if model == "normal" and problem == "specific" and evidence.log10_bf > 0 and _plainly_differ(case):
        warnings.insert(0, UNEXPLAINED)
    return Comparison(
        **vars(replace(evidence, warnings=list(dict.fromkeys(warnings)))),
        model=model,
        case=case,
        prior=built.prior,
        prior_note=prior_note(prior, problem),
        checks=checks,
        log10_plugin_lr=plugin[0],
        plugin_notes=plugin[1],
    )
