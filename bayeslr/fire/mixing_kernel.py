"""The compiled loops of mixing."""

import numpy as np

from bayeslr.numerics.compiling import kernel, step

# Weights can make one substrate nearly the only choice, so a repeat is accepted in the end.
REDRAWS = 16


@step
def _pick(cumulative: np.ndarray, first: int, last: int, uniform: float) -> int:
    """Pick from `first` to `last` - 1, in proportion to the steps of `cumulative`, which starts at 0."""
    target = cumulative[first] + uniform * (cumulative[last] - cumulative[first])
    # With equal weights this guess is right, and with others it is near.
    position = first + int(uniform * (last - first))
    while position > first and cumulative[position] > target:
        position -= 1
    while position < last - 1 and cumulative[position + 1] <= target:
        position += 1
    return position


@kernel
def pick_substrates(
    cumulative: np.ndarray, spans: np.ndarray, counts: np.ndarray, rng: np.random.Generator, out: np.ndarray
) -> None:
    """Fill each row of `out` with its count of different substrates from its span of `cumulative`."""
    for row in range(len(out)):
        for slot in range(counts[row]):
            for _ in range(REDRAWS):
                out[row, slot] = _pick(cumulative, spans[row, 0], spans[row, 1], rng.random())
                repeated = False
                for earlier in range(slot):
                    repeated |= out[row, earlier] == out[row, slot]
                if not repeated:
                    break


@step
def _normalise(spectrum: np.ndarray) -> None:
    """Eq 5. Floats that are not negative order as their bits do, and a maximum of integers vectorises."""
    bits = spectrum.view(np.int32)
    largest = np.int32(0)
    for ion in range(len(bits)):
        largest = max(largest, bits[ion])
    base_peak = np.int32(largest).view(np.float32)
    for ion in range(len(spectrum)):
        spectrum[ion] /= base_peak


@kernel
def blend(
    spectra: np.ndarray,
    records: np.ndarray,
    shares: np.ndarray,
    noise_factors: np.ndarray,
    noise_levels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Eq 4 and 5: add each mixture's records in their shares, multiply by noise, and normalise."""
    ions = spectra.shape[1]
    for row in range(len(out)):
        mixture, levels = out[row], noise_levels[row]
        for ion in range(ions):
            mixture[ion] = 0
        for slot in range(records.shape[1]):
            share, spectrum = shares[row, slot], spectra[records[row, slot]]
            if share > 0:
                for ion in range(ions):
                    mixture[ion] += share * spectrum[ion]
        for ion in range(ions):
            mixture[ion] *= noise_factors[levels[ion]]
        _normalise(mixture)
