"""Answers worked out without bayeslr's reductions, and cases to try them on."""

import numpy as np
import pandas as pd
from scipy import special, stats

from bayeslr import Prior

GRID = np.exp(np.linspace(-14, 22, 721))


def simulate(rng, counts, between, within, mean=0.0):
    """Give rows and their source labels."""
    between, within = np.atleast_2d(between, within)
    labels, zero = np.repeat(np.arange(len(counts)), counts), np.zeros(len(within))
    centres = mean + rng.multivariate_normal(zero, between, len(counts))
    return centres[labels] + rng.multivariate_normal(zero, within, len(labels)), labels


def read_case(folder):
    frames = [pd.read_csv(folder / f"{name}.csv") for name in ("background", "control", "recovered")]
    return frames, Prior.load(folder / "prior.json")


def source_log_density(rows, mean, between, within):
    """The density of one source's rows, as a single long normal vector."""
    count = len(rows)
    covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
    return stats.multivariate_normal(np.tile(mean, count), covariance).logpdf(np.ravel(rows))


def _log_prior(variance, df, scale):
    return stats.invgamma(df / 2, scale=scale.item() / 2).logpdf(variance) + np.log(variance)


def log_marginal_1d(sources, prior):
    """Integrate over a grid of (B, W), up to the grid's cell. `sources` holds (power, rows)."""
    between, within = GRID[:, None], GRID[None, :]
    total = _log_prior(between, prior.between_df, prior.between_scale)
    total = total + _log_prior(within, prior.within_df, prior.within_scale)
    variance = between / prior.kappa if prior.kappa else prior.mean_cov.item()
    precision, pull, squares = 1 / variance, 0.0, 0.0
    total = total - np.log(variance) / 2
    for power, rows in sources:
        count, spread, offset = len(rows), between + within / len(rows), np.mean(rows) - prior.mean.item()
        own = (count - 1) * np.log(within) + np.log(count * spread) + count * np.var(rows) / within
        total = total - power * (own + count * np.log(2 * np.pi)) / 2
        precision, pull = precision + power / spread, pull + power * offset / spread
        squares = squares + power * offset**2 / spread
    return special.logsumexp(total - (np.log(precision) + squares - pull**2 / precision) / 2)


def source_marginal_1d(rows, prior):
    count, variance = len(rows), GRID
    spread = variance / count + (variance / prior.kappa if prior.kappa else prior.mean_cov.item())
    own = (count - 1) * np.log(2 * np.pi * variance) + np.log(count) + count * np.var(rows) / variance
    mean = stats.norm(prior.mean.item(), np.sqrt(spread)).logpdf(np.mean(rows))
    return special.logsumexp(_log_prior(variance, prior.within_df, prior.within_scale) - own / 2 + mean)


def log10_moment_1d(groups, control, recovered, prior, problem, power):
    """The mean of LR ** power under M2, by quadrature."""
    background = [(1, rows) for rows in groups]

    def marginal(t):
        if problem == "common":
            items = [(1 - t, control), (1 - t, recovered), (t, np.r_[control, recovered])]
            return log_marginal_1d(background + items, prior)
        own = source_marginal_1d(np.concatenate([control] + [recovered] * t), prior.source)
        return own + log_marginal_1d([*background, (1 - t, recovered)], prior)

    return (marginal(power) - marginal(0)) / np.log(10)
