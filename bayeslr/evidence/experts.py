"""The same case under several experts' priors, as in section 5 of the paper."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from bayeslr.data.measurements import Case, Measurements
from bayeslr.data.picking import Pick
from bayeslr.data.reading import Data, Item, ReadOptions, Source, read_case
from bayeslr.evidence.agreement import Agreement, share_gap
from bayeslr.evidence.compare import compare_case
from bayeslr.evidence.experts_result import ONLY_CONTROL, Experts, check_count
from bayeslr.evidence.result import Evidence
from bayeslr.evidence.verbal import VerbalScale
from bayeslr.evidence.weigh import weigh
from bayeslr.models import default_prior
from bayeslr.models.prior import Prior, as_prior
from bayeslr.models.prior_parts import Adjustable
from bayeslr.models.protocol import Likelihood
from bayeslr.models.registry import build_model
from bayeslr.numerics.seeds import recordable_seed
from bayeslr.types import PathLike, Problem, Seed

__all__ = ["Experts", "experts", "weigh_experts"]

type GivenPrior = Prior | PathLike | None
type Progress = Callable[[int, int], None] | None


def likelihood_in(case: Case, problem: Problem, model: str, seed: int, prior: Prior) -> Likelihood:
    """Bind a built-in model to a case under one prior."""
    built = build_model(model, case.background, prior, problem, np.random.default_rng(seed))
    return built.likelihood(case.control, case.recovered)


def _distinct(names: Sequence[str], given: Sequence[Any] = ()) -> list[str]:
    """Tell equal names apart by the ends of the paths that they were given as, or else by number."""
    paths = {
        place: Path(path).absolute().parts
        for place, path in enumerate(given)
        if isinstance(path, str | os.PathLike) and names.count(names[place]) > 1
    }
    for depth in range(1, max(map(len, paths.values()), default=1) + 1):
        longer = [
            str(Path(*paths[place][-depth:])) if place in paths else name for place, name in enumerate(names)
        ]
        if len(set(longer)) == len(names):
            return longer
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _side_by_side[AnyPrior: Adjustable](
    names: Sequence[str],
    likelihoods: Mapping[str, Callable[[AnyPrior], Likelihood]],
    weighed: Callable[[str, int], tuple[AnyPrior, Evidence]],
    progress: Progress,
) -> Experts:
    """Weigh each control under each expert's prior, then share out the widest gap."""
    results, agreements, doubts = {}, {}, []
    report, steps = progress or (lambda done, total: None), len(names) + 1
    for place, (control, likelihood_of) in enumerate(likelihoods.items()):
        row = {}
        for index, name in enumerate(names):
            report(place * steps + index, steps * len(likelihoods))
            row[name] = weighed(control, index)
        results[control] = {name: result for name, (_, result) in row.items()}
        agreement = Agreement.among(results[control])
        if agreement.has_gap:
            shares, warnings = share_gap(row[agreement.lowest], row[agreement.highest], likelihood_of)
            agreement = replace(agreement, log10_gap_by_part=shares)
            doubts += warnings
        agreements[control] = agreement
        report((place + 1) * steps, steps * len(likelihoods))
    return Experts(results, agreements, tuple(dict.fromkeys(doubts)))


def weigh_experts[AnyPrior: Adjustable](
    priors: Sequence[AnyPrior],
    likelihood_of: Callable[[AnyPrior], Likelihood] | Mapping[str, Callable[[AnyPrior], Likelihood]],
    *,
    precision: float | None = None,
    draws: int | None = None,
    verbal: VerbalScale | PathLike | None = None,
    rng: Seed = None,
    progress: Progress = None,
) -> Experts:
    """Compare experts under any model.

    Parameters
    ----------
    priors : sequence
        Objects with `name`, `parts(problem)` and `with_part(part, other)`, as `Prior` has.
    likelihood_of : callable, or dict of them
        Gives the `Likelihood` under a prior. A dict has one for each control or sample, by name.
    precision, draws, verbal, rng, progress
        As in `experts`.
    """
    check_count(len(priors))
    seed = recordable_seed(rng)
    likelihoods = likelihood_of if isinstance(likelihood_of, Mapping) else {ONLY_CONTROL: likelihood_of}

    def weighed(control: str, index: int) -> tuple[AnyPrior, Evidence]:
        likelihood = likelihoods[control](priors[index])
        return priors[index], weigh(likelihood, precision=precision, draws=draws, verbal=verbal, rng=seed)

    return _side_by_side(_distinct([prior.name for prior in priors]), likelihoods, weighed, progress)


def _is_item(value: Any) -> bool:
    """Tell a whole item from a row or a column of one."""
    return isinstance(value, str | os.PathLike | Pick | Measurements) or getattr(value, "ndim", 0) == 2


def _controls(control: Any) -> tuple[list[Any], list[str]]:
    """Give the controls, and the names that came with them, if any."""
    if isinstance(control, dict) and control and all(map(_is_item, control.values())):
        return list(control.values()), list(map(str, control))
    several = isinstance(control, list | tuple) and control and all(map(_is_item, control))
    return list(control) if several else [control], []


def experts(
    background: Data,
    control: Item | Sequence[Item] | Mapping[str, Item],
    recovered: Item,
    *,
    priors: Sequence[GivenPrior] | Mapping[str, GivenPrior],
    source: Source = None,
    problem: Problem = "common",
    model: str = "normal",
    precision: float | None = None,
    draws: int | None = None,
    verbal: VerbalScale | PathLike | None = None,
    rng: Seed = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> Experts:
    """Compare the Bayes factors and intervals that different priors give, and say why they differ.

    Parameters
    ----------
    control : an item, or a list or dict of items
        Each is compared with the recovered item on its own.
    priors : list or dict of Prior, path or None
        Two or more. A dict's keys name the experts. None stands for the default prior.
    progress : callable, optional
        Called with the steps done and their total.
    background, recovered, source, problem, model, precision, draws, verbal, rng, **reading
        As in `compare`.

    Examples
    --------
    >>> import bayeslr
    >>> glass = bayeslr.datasets.synthetic_glass
    >>> priors = [bayeslr.prior_from_data(glass(rng=n)[0], source="source", strength=20) for n in (1, 2)]
    >>> result = experts(*glass(), source="source", priors=priors, rng=1)
    >>> result.agreement.same_proposition, len(result.to_dataframe())
    (True, 2)
    """
    if isinstance(priors, Prior | str | os.PathLike):
        check_count(1)
    given = list(priors.values() if isinstance(priors, Mapping) else priors)
    check_count(len(given))
    loaded, seed = [as_prior(prior) for prior in given], recordable_seed(rng)
    own_names = [prior.name if prior else default_prior.NAME for prior in loaded]
    names = _distinct(list(map(str, priors)) if isinstance(priors, Mapping) else own_names, given)
    loaded = [prior and replace(prior, name=name) for prior, name in zip(loaded, names, strict=True)]
    features = next((prior.features for prior in loaded if prior), None)

    items, labels = _controls(control)
    read = [
        read_case(background, item, recovered, source=source, default_features=features, **reading)
        for item in items
    ]
    cases = dict(zip(_distinct(labels or [case.control.origin.name for case in read]), read, strict=True))
    for prior in filter(None, loaded):  # A prior that does not fit is refused before any work is done.
        prior.aligned_with(read[0].background)

    def weighed(label: str, index: int) -> tuple[Prior, Evidence]:
        result = compare_case(
            cases[label],
            loaded[index],
            problem,
            model,
            precision=precision,
            draws=draws,
            verbal=verbal,
            rng=seed,
        )
        return result.prior, result

    likelihoods = {label: partial(likelihood_in, case, problem, model, seed) for label, case in cases.items()}
    return _side_by_side(names, likelihoods, weighed, progress)
