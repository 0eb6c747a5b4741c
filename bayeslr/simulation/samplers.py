"""Simulated data in the form that a model needs: sufficient statistics for the normal model, else rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np

from bayeslr.data.measurements import Measurements
from bayeslr.data.summary import Summary
from bayeslr.errors import InputError
from bayeslr.models.default_prior import SPREAD_SOURCES, prior_from_summary, spread_df
from bayeslr.models.prior import Prior
from bayeslr.models.prior_source import source_prior_from_summary
from bayeslr.models.protocol import Likelihood
from bayeslr.models.registry import build_model
from bayeslr.simulation.normal import Normal, root
from bayeslr.simulation.truth import Mixture
from bayeslr.types import Array, Indices, Problem

SPREAD_VARIANTS = 8


@dataclass(frozen=True)
class Sampler[Sample: (Summary, Measurements)](ABC):
    """Draws data and binds a model to them. An item is a sample of one source."""

    features: tuple[str, ...]
    problem: Problem
    model: str

    @abstractmethod
    def of(self, data: Measurements) -> Sample:
        """Put real data in this form."""

    @abstractmethod
    def summary(self, sample: Sample) -> Summary: ...

    @abstractmethod
    def sources(self, normal: Normal, count: int, rows: int, rng: np.random.Generator) -> Sample:
        """Draw `count` sources of `rows` rows each."""

    @abstractmethod
    def joined(self, first: Sample, second: Sample) -> Sample:
        """Give the sources of both, kept distinct."""

    @abstractmethod
    def remeasured(self, sample: Sample, normal: Normal, rows: int, rng: np.random.Generator) -> Sample:
        """Add rows to every source, each from where its rows so far place it within `normal`."""

    @abstractmethod
    def likelihood(self, data: Sequence[Sample], prior: Prior | None, rng: np.random.Generator) -> Likelihood:
        """Bind the model to a background, a control and a recovered item. The prior is aligned."""

    def background(self, population: Mixture, count: int, rows: int, rng: np.random.Generator) -> Sample:
        clusters = zip(population.clusters, rng.multinomial(count, population.shares).tolist(), strict=True)
        return reduce(
            self.joined, (self.sources(normal, size, rows, rng) for normal, size in clusters if size)
        )


def _normal_rows(count: int, covariance: Array, rng: np.random.Generator) -> Array:
    return rng.standard_normal((count, len(covariance))) @ root(covariance).T


def wishart(df: int, scale: Array, rng: np.random.Generator) -> Array:
    """Draw the scatter of `df` normal vectors. SciPy's refuses fewer vectors than features."""
    size = len(scale)
    bartlett = np.triu(rng.standard_normal((min(df, size), size)), 1)
    np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(df - np.arange(len(bartlett)))))
    rows = bartlett @ root(scale).T
    return rows.T @ rows


def spread_df_or_inf(data: Measurements) -> float:
    """Give `spread_df`, or infinity where the data have too few replicates for it."""
    try:
        return spread_df(data)
    except InputError:
        return math.inf


@cache
def _simulated_spread_df(sources: int, rows: int, size: int, variant: int) -> float:
    """Draw `spread_df` for sources that share one W. It is then independent of W, and of the summary."""
    values = np.random.default_rng([sources, rows, size, variant]).standard_normal((sources * rows, size))
    return spread_df_or_inf(Measurements.from_rows(values, np.arange(len(values)) // rows))


@dataclass(frozen=True)
class Summaries(Sampler[Summary]):
    """Sufficient statistics, drawn directly, at a cost that does not depend on the sizes.

    `spread_df` is that of the data in hand, if there are any. Summaries do not determine it.
    """

    spread_df: float | None = None

    def of(self, data: Measurements) -> Summary:
        return data.summary

    def summary(self, sample: Summary) -> Summary:
        return sample

    def sources(self, normal: Normal, count: int, rows: int, rng: np.random.Generator) -> Summary:
        spread = normal.between + normal.within / rows
        mean = normal.mean + _normal_rows(1, spread / count, rng)
        scatter, within = wishart(count - 1, spread, rng), wishart(count * (rows - 1), normal.within, rng)
        return Summary(np.array([float(rows)]), np.array([float(count)]), mean, scatter[None], within)

    def joined(self, first: Summary, second: Summary) -> Summary:
        return first + second

    def remeasured(self, sample: Summary, normal: Normal, rows: int, rng: np.random.Generator) -> Summary:
        """A group's source means are rotated into their mean, at most p rows, and rows of zeros."""
        within = sample.within_scatter + wishart(sample.n_sources * (rows - 1), normal.within, rng)
        means, scatters = [], []
        for had, count, mean, scatter in zip(
            sample.replicates, sample.sources, sample.means, sample.scatters, strict=True
        ):
            gain, share = normal.gain(had), rows / (had + rows)
            noise = gain @ normal.within / had + normal.within / rows
            spread = root(scatter).T[::-1][: round(count) - 1]
            old = np.vstack([(mean - normal.mean) * math.sqrt(count), spread])
            # The gaps between the new rows' means and the old ones'.
            gaps = old @ gain.T - old + _normal_rows(len(old), noise, rng)
            other_gaps = wishart(round(count) - len(old), noise, rng)
            new = old + share * gaps
            means.append(normal.mean + new[0] / math.sqrt(count))
            scatters.append(new[1:].T @ new[1:] + share**2 * other_gaps)
            within = within + had * share * (gaps.T @ gaps + other_gaps)
        return Summary(sample.replicates + rows, sample.sources, np.array(means), np.array(scatters), within)

    def _source_df(self, background: Summary, rng: np.random.Generator) -> float:
        if self.problem == "common":
            return len(self.features) + 2.0  # Any value will do, as nothing uses it.
        if self.spread_df is not None:
            return self.spread_df
        sources = math.ceil(background.n_sources / math.ceil(background.n_sources / SPREAD_SOURCES))
        rows, variant = round(background.replicates[0]), int(rng.integers(SPREAD_VARIANTS))
        return _simulated_spread_df(sources, rows, len(self.features), variant)

    def likelihood(
        self, data: Sequence[Summary], prior: Prior | None, rng: np.random.Generator
    ) -> Likelihood:
        from bayeslr.models.normal.likelihood import NormalLikelihood

        background, control, recovered = data
        if prior is None:
            prior = prior_from_summary(background, self.features, self._source_df(background, rng))
        elif self.problem == "specific" and prior.source is None:
            source = source_prior_from_summary(prior, background, self._source_df(background, rng))
            prior = replace(prior, source=source)
        return NormalLikelihood(background, control, recovered, prior, self.problem)


class Rows(Sampler[Measurements]):
    """Every row, for models that have no sufficient statistics."""

    def _wrapped(self, values: Array, codes: Indices) -> Measurements:
        return Measurements.from_rows(values, codes, self.features)

    def _around(self, centres: Array, within: Array, rows: int, rng: np.random.Generator) -> Measurements:
        codes = np.repeat(np.arange(len(centres)), rows)
        return self._wrapped(centres[codes] + _normal_rows(len(codes), within, rng), codes)

    def of(self, data: Measurements) -> Measurements:
        return data

    def summary(self, sample: Measurements) -> Summary:
        return sample.summary

    def sources(self, normal: Normal, count: int, rows: int, rng: np.random.Generator) -> Measurements:
        return self._around(normal.mean + _normal_rows(count, normal.between, rng), normal.within, rows, rng)

    def joined(self, first: Measurements, second: Measurements) -> Measurements:
        codes = np.r_[first.codes, second.codes + len(first.labels)]
        return self._wrapped(np.vstack([first.values, second.values]), codes)

    def remeasured(
        self, sample: Measurements, normal: Normal, rows: int, rng: np.random.Generator
    ) -> Measurements:
        centres = np.empty_like(sample.means)
        for had in np.unique(sample.counts):
            gain, group = normal.gain(had), sample.counts == had
            noise = _normal_rows(group.sum(), gain @ normal.within / had, rng)
            centres[group] = normal.mean + (sample.means[group] - normal.mean) @ gain.T + noise
        new = self._around(centres, normal.within, rows, rng)
        return self._wrapped(np.vstack([sample.values, new.values]), np.r_[sample.codes, new.codes])

    def likelihood(
        self, data: Sequence[Measurements], prior: Prior | None, rng: np.random.Generator
    ) -> Likelihood:
        background, control, recovered = data
        # The prior's logs and ratios were checked against the real data; simulated rows record none.
        prior = prior and replace(prior, transform=None)
        model = build_model(self.model, background, prior, self.problem, rng.spawn(1)[0])
        return model.likelihood(control, recovered)


def sampler_for(
    features: tuple[str, ...], problem: Problem, model: str, in_hand: Measurements | None = None
) -> Sampler[Any]:
    """Choose the cheapest form of data that a model can use."""
    if model != "normal":
        return Rows(features, problem, model)
    return Summaries(features, problem, model, None if in_hand is None else spread_df_or_inf(in_hand))
