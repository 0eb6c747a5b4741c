"""The built-in models, by name."""

from importlib import import_module
from typing import Any

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.errors import InputError
from bayeslr.models.prior import Prior
from bayeslr.models.protocol import Model, PairScorer
from bayeslr.types import Problem

# Imported on use, so that no model pays for another's kernels.
BAYESIAN = {"normal": "normal.model:NormalModel", "robust": "robust.model:RobustModel"}
PLUG_IN = {"normal-plugin": "plugin:NormalPlugin", "kernel-plugin": "plugin:KernelPlugin"}


def check_problem(problem: str) -> None:
    if problem not in ("common", "specific"):
        raise InputError(f"problem must be 'common' or 'specific'; got {problem!r}.")


def _model_class(name: str, known: dict[str, str], problem: Problem) -> Any:
    if name not in known:
        raise InputError(f"model must be one of {', '.join(known)}; got {name!r}.")
    check_problem(problem)
    module, _, attribute = known[name].partition(":")
    return getattr(import_module(f"bayeslr.models.{module}"), attribute)


def build_model(
    name: str, background: Measurements, prior: Prior | None, problem: Problem, rng: np.random.Generator
) -> Model:
    """Build a Bayesian model. With no prior it makes its default from the background."""
    return _model_class(name, BAYESIAN, problem)(background, prior, problem, rng)


def build_scorer(
    name: str, background: Measurements, prior: Prior | None, problem: Problem, rng: np.random.Generator
) -> PairScorer:
    """Build a Bayesian model or a plug-in one."""
    model = _model_class(name, BAYESIAN | PLUG_IN, problem)
    if name in BAYESIAN:
        return model(background, prior, problem, rng)
    if prior is not None:
        raise InputError(f"The {name} model uses no prior. Leave the prior out, or choose a Bayesian model.")
    return model(background, problem)
