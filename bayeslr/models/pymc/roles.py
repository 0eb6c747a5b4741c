"""What part each variable of a PyMC model plays, and why a model may be refused."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import ancestors

from bayeslr.errors import InputError

type Variable = Any
type Names = str | Variable | Sequence[str | Variable]


def listed(variables: Iterable[Variable]) -> str:
    return ", ".join(repr(variable.name) for variable in variables)


def upstream(variables: Iterable[Variable], candidates: Iterable[Variable]) -> list[Variable]:
    """Give the candidates that the variables depend on, or are."""
    found = set(ancestors(variables))
    return [candidate for candidate in candidates if candidate in found]


def _pick(argument: str, given: Names, allowed: list[Variable], kind: str) -> list[Variable]:
    by_name = {variable.name: variable for variable in allowed}
    items = given if isinstance(given, list | tuple | set) else [given]
    names = dict.fromkeys(getattr(item, "name", item) for item in items)
    for name in names:
        if name not in by_name:
            raise InputError(
                f"{argument} names {name!r}, which is not among the model's {kind}: {listed(allowed)}."
            )
    return [by_name[name] for name in names]


def _refuse(variables: list[Variable], reason: str) -> None:
    if variables:
        raise InputError(f"{listed(variables)}: {reason}")


@dataclass(frozen=True)
class Roles:
    """`m1`, `m2` and `shared` divide the observed variables and potentials, and the others the free ones."""

    m1: list[Variable]
    m2: list[Variable]
    shared: list[Variable]
    parameters: list[Variable]
    latent: list[Variable]

    @classmethod
    def of(cls, model: pm.Model, m1: Names, m2: Names, latent: Names | None) -> Roles:
        if not isinstance(model, pm.Model):
            raise InputError(f"model must be a pymc.Model; got a {type(model).__name__}.")
        terms, kind = [*model.observed_RVs, *model.potentials], "observed variables and potentials"
        first, second = _pick("m1", m1, terms, kind), _pick("m2", m2, terms, kind)
        if not (first and second):
            raise InputError(f"m1 and m2 must each name some of the model's {kind}: {listed(terms)}.")
        effects = _pick("latent", [] if latent is None else latent, model.free_RVs, "free variables")
        shared = [term for term in terms if term not in first + second]
        roles = cls(first, second, shared, [free for free in model.free_RVs if free not in effects], effects)
        _check_priors(model.free_RVs)
        roles._check_parts()
        if effects or latent is None:
            roles._check_undeclared_effects()
        roles._check_same_data(model)
        return roles

    def _check_parts(self) -> None:
        _refuse(
            [term for term in self.m1 if term in self.m2],
            "named in both m1 and m2. Leave what holds under both propositions out of both.",
        )
        _refuse(
            upstream(self.shared + self.parameters, self.latent),
            "named in latent, but a parameter, or data outside m1 and m2, depend on it. Latent effects are "
            "the items' own, and the background's are parameters.",
        )
        if not self.parameters:
            raise InputError("The model has no parameters, so its likelihood ratio has no posterior.")

    def _check_undeclared_effects(self) -> None:
        """Taken for a parameter, an item's own effect would silently give the intervals of another LR."""
        first, second, known = (
            upstream(terms, self.parameters) for terms in (self.m1, self.m2, self.shared + self.latent)
        )
        _refuse(
            [free for free in self.parameters if free not in known and (free in first) != (free in second)],
            "only one proposition's data depend on it, as on an item's own effect. Name such effects in "
            "latent=, and the LR function integrates them out. If there are none, give latent=[].",
        )

    def _check_same_data(self, model: pm.Model) -> None:
        """Potentials hide their data, so only observed variables can be checked."""
        if any(term in model.potentials for term in self.m1 + self.m2):
            return
        first, second = (
            np.sort(
                np.concatenate([model.rvs_to_values[term].eval(mode="FAST_COMPILE") for term in terms], None)
            )
            for terms in (self.m1, self.m2)
        )
        if not np.array_equal(first, second):
            raise InputError(
                f"m1 ({listed(self.m1)}; {len(first)} values) and m2 ({listed(self.m2)}; {len(second)} "
                "values) observe different numbers. Both must describe the same measurements, each once."
            )


def _check_priors(free: list[Variable]) -> None:
    _refuse(
        [variable for variable in free if not variable.dtype.startswith("float")],
        "discrete, so it has no gradient to sample by. Sum it out, with pymc.Mixture for instance.",
    )
    _refuse(
        [variable for variable in free if isinstance(variable.owner.op, (pm.Flat, pm.HalfFlat))],
        "its prior is improper, so the Bayes factor need not exist. Give it a proper prior.",
    )
