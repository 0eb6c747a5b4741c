"""Fire debris mixed in silico from a library (Eq 4, 5), in folds for cross-validation."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from bayeslr.errors import InputError
from bayeslr.fire.distributions import Distribution, DistributionLike, as_distribution
from bayeslr.fire.library import CLASSES, SUBSTRATE, Library, LibraryLike, read_library
from bayeslr.fire.mixing_kernel import blend, pick_substrates
from bayeslr.fire.settings import Settings
from bayeslr.types import Array, Indices, Seed

MAX_CELLS = 250_000_000
# Noise is looked up among this many equally likely quantiles, ten times faster than drawing normals.
NOISE_LEVELS = 2**12
ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Simulated debris, ordered by fold and, within a fold, with the liquids first.

    Attributes
    ----------
    spectra : ndarray, shape (mixtures, m/z)
        Total ion spectra with a base peak of 1, in single precision.
    classes : ndarray, shape (mixtures,)
        Positions in `CLASSES`.
    records, shares : ndarray, shape (mixtures, 1 + max_substrates)
        The recipe: rows of the library and their shares, the liquid first. Unused places have share 0.
    edges : ndarray, shape (2 * folds + 1,)
        Where each fold's mixtures with a liquid start, and then its mixtures without one.
    """

    spectra: NDArray[np.float32]
    classes: Indices
    records: Indices
    shares: NDArray[np.float32]
    edges: Indices

    @property
    def has_liquid(self) -> NDArray[np.bool_]:
        return self.classes != SUBSTRATE

    @property
    def folds(self) -> int:
        return len(self.edges) // 2

    @property
    def filled_folds(self) -> list[int]:
        return np.flatnonzero(np.diff(self.edges[::2])).tolist()

    def rows(self, fold: int) -> slice:
        return slice(self.edges[2 * fold], self.edges[2 * fold + 2])

    def of(self, fold: int) -> NDArray[np.float32]:
        return self.spectra[self.rows(fold)]

    def outside(self, *folds: int) -> NDArray[np.bool_]:
        """Mark the mixtures that are in none of these folds."""
        marks = np.ones(len(self.spectra), bool)
        for fold in folds:
            marks[self.rows(fold)] = False
        return marks


def mix(
    library: LibraryLike,
    distribution: DistributionLike = "A",
    *,
    settings: Settings | None = None,
    rng: Seed = None,
) -> Mixtures:
    """Simulate fire debris by Eq 4 and 5.

    Parameters
    ----------
    library : Library, path or DataFrame
    distribution : str, mapping, path or Distribution
        "A" to "F" of the paper's Table 1, or each class's share.
    settings : Settings, optional
    rng : int or Generator, optional

    Examples
    --------
    >>> from bayeslr import fire
    >>> debris = fire.mix(fire.synthetic_library(), "B", rng=1)
    >>> debris.spectra.shape, int(debris.has_liquid.sum())
    ((10000, 171), 7505)
    """
    library = read_library(library)
    shares = as_distribution(distribution)
    if missing := shares.missing_from(library):
        raise InputError(f"{library.origin.name} has no records of {', '.join(missing)} to mix.")
    return mix_in_folds(library, shares, settings or Settings(), np.random.default_rng(rng))


def deal_products(library: Library, folds: int, rng: np.random.Generator) -> Indices:
    """Give each record a fold, keeping products whole and spreading each class evenly."""
    order = np.lexsort((rng.random(len(library.product_classes)), library.product_classes))
    product_folds = np.empty_like(order)
    product_folds[order] = np.arange(len(order)) % folds
    return product_folds[library.product_codes]


def mix_in_folds(
    library: Library,
    distribution: Distribution,
    settings: Settings,
    rng: np.random.Generator,
    record_folds: Indices | None = None,
    weights: Array | None = None,
) -> Mixtures:
    """Mix one data set, drawing records in proportion to `weights`.

    With `record_folds`, a mixture takes all its records from one fold, so folds share no product.
    Without, mixtures are dealt to folds class by class, and any record may turn up in any fold.
    """
    if settings.mixtures * len(library.mz) > MAX_CELLS:
        raise InputError(
            f"{settings.mixtures:,} mixtures of {len(library.mz)} m/z values are past the limit of "
            f"{MAX_CELLS:,} values. Use fewer mixtures."
        )
    weights = np.ones(len(library.spectra)) if weights is None else weights
    leading = _leading_records(library, distribution.counts(settings.mixtures), weights, rng)
    folds = np.arange(len(leading)) % settings.folds if record_folds is None else record_folds[leading]
    blocks = (2 * folds + (library.class_codes[leading] == SUBSTRATE)).astype(np.uint8)
    leading = leading[np.argsort(blocks, kind="stable")]
    edges = np.cumsum([0, *np.bincount(blocks, minlength=2 * settings.folds)])

    classes = library.class_codes[leading]
    pools = np.zeros(len(weights), np.intp) if record_folds is None else record_folds
    substrates, counts = _substrates(library, pools, pools[leading], weights, settings.max_substrates, rng)
    records = np.column_stack([leading, substrates])
    shares = _shares(classes != SUBSTRATE, counts, settings, rng)
    return Mixtures(_spectra(library, records, shares, settings, rng), classes, records, shares, edges)


def _leading_records(library: Library, counts: Indices, weights: Array, rng: np.random.Generator) -> Indices:
    """Draw each mixture's liquid or, where it has none, a substrate that only decides its fold."""
    drawn = []
    for code in range(len(CLASSES)):
        if counts[code]:
            members = np.flatnonzero(library.class_codes == code)
            times = rng.multinomial(counts[code], weights[members] / weights[members].sum())
            drawn.append(rng.permutation(members.repeat(times)))
    return np.concatenate(drawn)


def _substrates(
    library: Library, pools: Indices, wanted: Indices, weights: Array, most: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Draw each mixture's substrates from the pool that it wants, and give their number too."""
    members = np.flatnonzero(library.class_codes == SUBSTRATE)
    members = members[np.argsort(pools[members], kind="stable")]
    starts = np.cumsum([0, *np.bincount(pools[members])])
    spans = np.column_stack([starts[wanted], starts[wanted + 1]])
    counts = np.minimum(rng.integers(1, most + 1, len(wanted)), spans[:, 1] - spans[:, 0])
    picked = np.zeros((len(wanted), most), np.intp)
    pick_substrates(np.append(0, weights[members].cumsum()), spans, counts, rng, picked)
    return members[picked], counts


def _shares(
    has_liquid: NDArray[np.bool_], counts: Indices, settings: Settings, rng: np.random.Generator
) -> NDArray[np.float32]:
    liquid = rng.uniform(*settings.liquid_fraction, len(counts)) * has_liquid
    psi = rng.standard_gamma(settings.substrate_concentration, (settings.max_substrates, len(counts)))
    psi *= np.arange(settings.max_substrates)[:, None] < counts
    return np.vstack([liquid, psi * ((1 - liquid) / psi.sum(axis=0))]).T.astype(np.float32, order="C")


@cache
def _noise_factors(noise: float, sd: float) -> NDArray[np.float32]:
    quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / NOISE_LEVELS) for rank in range(NOISE_LEVELS)])
    return (1 + np.clip(sd * quantiles, -noise, noise)).astype(np.float32)


def _spectra(
    library: Library,
    records: Indices,
    shares: NDArray[np.float32],
    settings: Settings,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    sources = library.spectra.astype(np.float32, order="C")
    factors = _noise_factors(settings.noise, settings.noise_sd)
    spectra = np.empty((len(records), len(library.mz)), np.float32)
    for start in range(0, len(spectra), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        out = spectra[rows]
        words = rng.integers(2**64, size=out.size // 4 + 1, dtype=np.uint64)
        levels = words.view(np.uint16)[: out.size].reshape(out.shape)
        levels &= NOISE_LEVELS - 1
        blend(sources, records[rows], shares[rows], factors, levels, out)
    return spectra
