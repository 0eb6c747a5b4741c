"""A PyMC model as functions of one unconstrained vector: the parameters, then any latent effects."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from numba import NumbaPerformanceWarning
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors, clone_replace, graph_replace, vectorize_graph

from bayeslr.data.limits import check
from bayeslr.errors import InputError
from bayeslr.models.pymc.roles import Roles, Variable, listed, upstream
from bayeslr.types import Array, Indices

# Numba needs no C compiler.
FAST = "NUMBA"
INTERPRETED = "FAST_COMPILE"
MAX_UNKNOWNS = 10_000
SEED = 0


def _function(inputs: Sequence[Variable], outputs: Any, mode: str) -> Callable[..., Any]:
    with _building():
        return pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore", random_seed=SEED)


def _fast_function(examples: dict[Variable, Array], output: Variable) -> Callable[..., Array]:
    """Compile a function that trusts its inputs to be like these."""
    function: Any = _function(list(examples), output, FAST)
    with _building():
        function(*examples.values())
    function.trust_input = True
    return function


@contextmanager
def _building() -> Iterator[None]:
    """Keep PyTensor from starting a C compiler to fold constants, and from remarking on its own rewrites."""
    with pytensor.config.change_flags(cxx=""), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed|PyTensor could not link to a BLAS")
        warnings.simplefilter("ignore", NumbaPerformanceWarning)
        yield


def _frozen(graphs: list[Variable]) -> list[Variable]:
    """Fix `pymc.Data` and dimensions as they are now, so that `set_data` cannot outdate tuned samplers."""
    data = [node for node in ancestors(graphs) if isinstance(node, SharedVariable)]
    values = [(node, pt.constant(node.get_value())) for node in data if isinstance(node, pt.TensorVariable)]
    return graph_replace(graphs, values) if values else graphs


def _reusable(graphs: list[Variable]) -> list[Variable]:
    """Simplify graphs, and keep their data out of the code, so that PyTensor's cache serves other data too.

    Whole numbers and halves stay, since they are mostly the formulas' own and allow further rewrites.
    """
    simple = rewrite_pregrad(graphs)
    numbers = [node for node in ancestors(simple) if isinstance(node, pt.TensorConstant)]
    data = [node for node in numbers if np.isfinite(node.data).all() and np.any(node.data % 0.5)]
    inputs = [(node, pytensor.shared(np.array(node.data, order="C"), shape=node.type.shape)) for node in data]
    return clone_replace(simple, inputs)


def _unconstrainer(model: pm.Model, free: list[Variable]) -> Callable[..., Array]:
    """Give the function from these variables' values to one unconstrained vector."""
    parts = []
    for variable in free:
        transform = model.rvs_to_transforms[variable]
        parts.append(variable if transform is None else transform.forward(variable, *variable.owner.inputs))
    vector = pt.concatenate([part.ravel() for part in parts])
    inputs = [variable.type() for variable in free]
    return _function(
        inputs, _frozen([clone_replace(vector, dict(zip(free, inputs, strict=True)))])[0], INTERPRETED
    )


def _with_gradient(value: Variable, by: Variable, *between: Variable) -> Variable:
    try:
        return pt.concatenate([pt.stack([value, *between]), pytensor.grad(value, by)])
    except (NotImplementedError, NullTypeGradError) as error:
        raise InputError(f"The model's log density has no gradient to sample by: {error}") from error


class CompiledModel:
    """The posterior under M2 times `LR ** power`, with the power as an input, so that it compiles once."""

    def __init__(self, model: pm.Model, roles: Roles) -> None:
        self.roles, self._free = roles, roles.parameters + roles.latent
        self._values = {free: model.rvs_to_values[free] for free in self._free}
        terms = self._free + roles.shared + roles.m1 + roles.m2
        derived = [item for item in model.deterministics if not upstream([item], roles.latent)]
        with _building():
            initial = make_initial_point_fn(model=model, return_transformed=True)(SEED)
            log_densities = _frozen([graph.sum() for graph in model.logp(terms, sum=False)])
        self._initial = {free: initial[value.name] for free, value in self._values.items()}
        self.initial = np.concatenate(list(self._initial.values()), None).astype(float)
        check(len(self.initial), MAX_UNKNOWNS, "unknowns", remedy="Integrate out the background's effects.")
        self.n_parameters = sum(self._initial[free].size for free in roles.parameters)
        self._terms = dict(zip(terms, log_densities, strict=True))
        self._check_start()
        kept = roles.parameters + derived
        point, graphs = self._by_vector(_frozen(model.replace_rvs_by_values(kept)), roles.parameters)
        self._expand = _function([point], graphs, INTERPRETED)
        self._dims = {item.name: model.named_vars_to_dims.get(item.name) for item in kept}
        self._coords = {name: list(labels) for name, labels in model.coords.items() if labels is not None}
        self._forward = _unconstrainer(model, roles.parameters)
        self.prior_draws = self._draw_prior(_unconstrainer(model, self._free))

    def _by_vector(self, graphs: list[Variable], free: list[Variable]) -> tuple[Variable, list[Variable]]:
        """Give a new vector, and the graphs with those variables' unconstrained values cut from it."""
        edges = np.cumsum([0, *(self._initial[variable].size for variable in free)]).tolist()
        vector, pieces = pt.tensor(shape=(edges[-1],), dtype="float64"), {}
        for variable, (start, end) in zip(free, pairwise(edges), strict=True):
            value = self._values[variable]
            pieces[value] = vector[start:end].reshape(self._initial[variable].shape).astype(value.dtype)
        return vector, graph_replace(graphs, pieces, strict=False)

    def _sum(self, terms: list[Variable]) -> Variable:
        return pt.add(0.0, *(self._terms[term] for term in terms))

    def _check_start(self) -> None:
        point, graphs = self._by_vector(list(self._terms.values()), self._free)
        with np.errstate(all="ignore"):
            values = _function([point], graphs, INTERPRETED)(self.initial)
        if bad := [term for term, value in zip(self._terms, values, strict=True) if not np.isfinite(value)]:
            raise InputError(
                f"{listed(bad)}: the log density is not finite at the model's initial point. Look for an "
                "improper prior or an impossible value in the data, or give an initval."
            )

    def _draw_prior(self, forward: Callable[..., Array], count: int = 16) -> Array:
        """Draw places to start from. A distribution need not be able to draw, and then there are none."""
        try:
            with np.errstate(all="ignore"):
                draw = _function([], self._free, INTERPRETED)
                return np.array([forward(*draw()) for _ in range(count)])
        except NotImplementedError, ValueError:
            return np.empty((0, len(self.initial)))

    @cached_property
    def _density(self) -> Callable[..., Array]:
        power, roles = pt.dscalar("power"), self.roles
        with _building():
            parts = [self._sum(terms) for terms in (self._free + roles.shared, roles.m1, roles.m2)]
            point, parts = self._by_vector(parts, self._free)
            shared, m1, m2 = _reusable(parts)
            outputs = _with_gradient(shared + power * m1 + (1 - power) * m2, point, m1 - m2)
        return _fast_function({point: self.initial, power: np.array(0.0)}, outputs)

    def evaluate(self, point: Array, power: Array) -> Array:
        """Give the log density, the log ratio of M1's terms to M2's, and then the log density's gradient."""
        try:
            return self._density(point, power)
        except np.linalg.LinAlgError:
            return np.full(len(point) + 2, math.nan)

    def evaluate_each(self, points: Array, power: float) -> Array:
        """Do `evaluate` along the last axis."""
        exponent, flat = np.array(float(power)), np.ascontiguousarray(points).reshape(-1, points.shape[-1])
        return np.array([self.evaluate(point, exponent) for point in flat]).reshape(*points.shape[:-1], -1)

    def integrand(self, terms: list[Variable]) -> tuple[Indices, Callable[[Array, Array], Array]]:
        """Give the places of a proposition's latent effects, and their joint log density with its data.

        That takes the parameters and rows of effects, and gives each row's density and then its gradient.
        """
        latent = upstream(terms, self.roles.latent)
        sizes = [part.size for part in self._initial.values()]
        places = np.flatnonzero(np.repeat([free in latent for free in self._free], sizes))
        rows = pt.tensor(shape=(None, len(places)), dtype="float64")
        with _building():
            point, graphs = self._by_vector([self._sum(terms + latent)], self.roles.parameters)
            effects, graphs = self._by_vector(graphs, latent)
            joint = _reusable(graphs)[0]
            outputs = (
                vectorize_graph(_with_gradient(joint, effects), {effects: rows})
                if latent
                else joint[None, None]
            )
        examples = {point: self.initial[: self.n_parameters], rows: self.initial[None, places]}
        return places, _fast_function(examples, outputs)

    def labelled(self, points: Array) -> xr.Dataset:
        """Give the parameters and deterministics at points over (chain, draw), as PyMC names them."""
        columns = zip(
            *map(self._expand, points.reshape(-1, points.shape[-1])[:, : self.n_parameters]), strict=True
        )
        coords: dict[str, Any] = {"chain": np.arange(points.shape[0]), "draw": np.arange(points.shape[1])}
        variables = {}
        for (name, given), column in zip(self._dims.items(), columns, strict=True):
            shape = np.shape(column[0])
            dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given or [None] * len(shape))]
            coords |= {
                dim: self._coords.get(dim, np.arange(size)) for dim, size in zip(dims, shape, strict=True)
            }
            variables[name] = (["chain", "draw", *dims], np.reshape(column, points.shape[:2] + shape))
        return xr.Dataset(variables, coords)

    def points(self, parameters: xr.Dataset) -> Array:
        """Undo `labelled`."""
        if missing := [free for free in self.roles.parameters if free.name not in parameters]:
            raise InputError(f"The LR function needs values of {listed(missing)}.")
        columns = [
            parameters[free.name].transpose("chain", "draw", ...).values for free in self.roles.parameters
        ]
        points = np.empty((*columns[0].shape[:2], self.n_parameters))
        for index in np.ndindex(points.shape[:2]):
            points[index] = self._forward(*(column[index] for column in columns))
        return points
