"""What the specific-source problem adds: the recovered item's density given that source's parameters."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.special import logsumexp

from bayeslr.models.robust.density import Items
from bayeslr.models.robust.settings import Settings
from bayeslr.types import Array

RECOVERED = 1


def log_given_source(named: dict[str, Array], items: Items, settings: Settings) -> Array:
    """Give the numerator of Eq 6 at a stack of draws of `mu_s`, `W_s`, `offset_s` and `wild_rate`."""
    rows = items.rows[items.row_starts[RECOVERED] : items.row_starts[RECOVERED + 1]]
    factors = np.linalg.cholesky(settings.matrix @ named["W_s"] @ settings.matrix.T)
    residuals = np.linalg.solve(factors, (rows - settings.working(named["mu_s"])[:, None]).mT)
    log_clean = np.log1p(-named["wild_rate"]) - np.log(factors.diagonal(0, 1, 2)).sum(axis=1)
    first, terms = items.reading_starts[RECOVERED], []
    for log_wild, (start, stop) in zip(
        items.log_wild[first:], pairwise(items.clean_starts[first:]), strict=True
    ):
        clean, count = residuals[..., items.clean[start:stop]], stop - start
        mean, stretch = clean.sum(axis=2) / max(count, 1), 1 + named["offset_s"] * count
        squares = ((clean - mean[..., None]) ** 2).sum(axis=(1, 2)) + count * (mean**2).sum(axis=1) / stretch
        states = count * log_clean + (len(rows) - count) * np.log(named["wild_rate"]) + log_wild
        terms.append(states - (squares + settings.size * np.log(stretch)) / 2)
    return logsumexp(terms, axis=0)
