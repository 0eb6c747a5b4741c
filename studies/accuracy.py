"""How right the normal model's Bayes factor, its stated error and its sampler are.

Usage: python studies/accuracy.py [reference] [seeds] [calibration] [independent]
BAYESLR_REFERENCE names the folder of reference cases; without it the synthetic ones are used.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from scipy import stats

import bayeslr
from bayeslr.data.measurements import Case, Measurements
from bayeslr.data.reading import read_case
from bayeslr.models.normal.model import NormalModel
from bayeslr.numerics.bridge import bennett, variance_of_mean
from bayeslr.types import LN10, Array, Problem

FOLDER = Path(os.environ.get("BAYESLR_REFERENCE", Path(__file__).parents[1] / "tests/reference"))
ANSWERS = {
    name: answer
    for name, answer in json.loads((FOLDER / "answers.json").read_text()).items()
    if (FOLDER / name).is_dir()
}
PROBLEMS: tuple[Problem, ...] = ("common", "specific")


def load(name: str) -> tuple[Case, bayeslr.Prior]:
    background, control, recovered = (
        FOLDER / name / f"{role}.csv" for role in ("background", "control", "recovered")
    )
    return read_case(background, control, recovered, source="source"), bayeslr.Prior.load(
        FOLDER / name / "prior.json"
    )


def reference() -> None:
    misses, sd_misses, errors, infinite = [], [], [], []
    for name, answers in ANSWERS.items():
        case, prior = load(name)
        for problem, answer in answers.items():
            result = bayeslr.compare(
                case.background, case.control, case.recovered, prior=prior, problem=problem, rng=1
            )
            misses.append(abs(result.log10_bf - answer["log10_bf"]))
            errors.append(result.log10_bf_mcse)
            if "log10_lr_sd" in answer:
                sd_misses.append(abs(result.log10_lr_sd - answer["log10_lr_sd"]))
            if "lr_sd_is_infinite" in answer:
                infinite.append(np.isinf(result.log10_lr_sd) == answer["lr_sd_is_infinite"])
    print("| Against the reference answers | Answers | Worst |\n|---|---|---|")
    print(f"| Miss in log10 BF | {len(misses)} | {max(misses):.4f} |")
    print(f"| Stated standard error | {len(errors)} | {max(errors):.4f} |")
    print(f"| Miss in log10 SD | {len(sd_misses)} | {max(sd_misses):.3f} |")
    print(f"| Whether the SD is infinite | {len(infinite)} | {len(infinite) - sum(infinite)} wrong |")


def seeds() -> None:
    print("| Over 100 seeds | Cases | Spread / stated error | Worst miss of any seed |\n|---|---|---|---|")
    for problem in PROBLEMS:
        ratios, misses = [], []
        for name, answers in ANSWERS.items():
            case, prior = load(name)
            model = NormalModel(case.background, prior, problem)
            runs = [
                model.likelihood(case.control, case.recovered).log_moment(
                    1, 0.005 * LN10, np.random.default_rng(seed)
                )
                for seed in range(100)
            ]
            values, errors = np.array([(run.value, run.error) for run in runs]).T / LN10
            ratios.append(values.std(ddof=1) / errors.mean())
            misses.append(np.abs(values - answers[problem]["log10_bf"]).max())
            print(f"{name} {problem}: {ratios[-1]:.2f}, {misses[-1]:.4f}", file=sys.stderr)
        print(f"| {problem} | {len(ratios)} | {min(ratios):.2f} to {max(ratios):.2f} | {max(misses):.4f} |")


def calibration(replicates: int = 3000) -> None:
    print("| Simulation-based calibration | Data sets | Scalars | Smallest KS p-value |\n|---|---|---|---|")
    rng, scale = np.random.default_rng(1), np.array([[2.0, 1.2, -0.4], [1.2, 3.0, 0.5], [-0.4, 0.5, 1.0]])
    counts, lower = np.array([1, 2, 2, 3, 5, 3]), np.tril_indices(3)
    kept, labels = np.arange(5) < counts[:, None], np.repeat(np.arange(6), counts)
    for name, mean in (("independent", {"mean_cov": 4 * scale}), ("conjugate", {"kappa": 0.5})):
        shared = {"mean": [1, 0, -1], "within_df": 5, "within_scale": scale[::-1, ::-1], **mean}  # type: ignore[dict-item]
        population = {"features": ["x1", "x2", "x3"], "between_df": 5, "between_scale": scale}
        prior = bayeslr.Prior.from_dict(shared | population | {"source": shared})
        drawn = bayeslr.prior_predictive(prior, draws=replicates, sources=6, replicates=5, rng=rng)
        truth, ranks = {key: array.values for key, array in drawn.items()}, []
        for index in range(replicates):
            rows = truth["measurements"][index][kept]
            model = NormalModel(Measurements.from_rows(rows[:-3], labels[:-3]), prior, "specific")
            items = map(Measurements.from_rows, (truth["control"][index, :2], rows[-3:]))
            posterior = model.likelihood(*items).posterior("M2", 512, rng)
            below = [(array.values < truth[key][index]).mean(axis=(0, 1)) for key, array in posterior.items()]
            ranks.append(np.concatenate([share[lower] if share.ndim > 1 else share for share in below]))
        p_values = stats.kstest(np.array(ranks), "uniform").pvalue
        print(f"| {name} mean | {replicates} | {len(p_values)} | {p_values.min():.3f} |")


def _gibbs(sources: list[Array], prior: bayeslr.Prior, sweeps: int, rng: np.random.Generator) -> Array:
    """Draw B and W by textbook Gibbs sampling, as the log-diagonal Cholesky entries of their inverses."""
    means, counts = (
        np.array([rows.mean(axis=0) for rows in sources]),
        np.array([len(rows) for rows in sources]),
    )
    scatter = sum((rows - rows.mean(axis=0)).T @ (rows - rows.mean(axis=0)) for rows in sources)
    assert prior.mean_cov is not None
    centres, mean, mean_precision, drawn = means, prior.mean, np.linalg.inv(prior.mean_cov), []

    def normal(precision: Array, pull: Array) -> Array:
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((*pull.shape, 1))
        return np.linalg.solve(precision, pull[..., None] + noise)[..., 0].astype(float)

    for _ in range(sweeps):
        spread, errors = centres - mean, means - centres
        scales = (
            prior.between_scale + spread.T @ spread,
            prior.within_scale + scatter + counts * errors.T @ errors,
        )
        dfs = prior.between_df + len(counts), prior.within_df + counts.sum()
        between, within = (
            stats.wishart.rvs(df, np.linalg.inv(s), random_state=rng)
            for df, s in zip(dfs, scales, strict=True)
        )
        centres = normal(
            between + counts[:, None, None] * within, between @ mean + counts[:, None] * means @ within
        )
        mean = normal(
            mean_precision + len(counts) * between,
            mean_precision @ prior.mean + between @ centres.sum(axis=0),
        )
        drawn.append(np.linalg.cholesky([between, within]))
    roots, size = np.array(drawn[sweeps // 10 :]), len(mean)
    roots[..., range(size), range(size)] = np.log(roots[..., range(size), range(size)])
    return roots[:, :, *np.tril_indices(size)].reshape(len(roots), -1)


def _log_joint(entries: Array, sources: list[Array], prior: bayeslr.Prior) -> Array:
    """Evaluate prior times likelihood at such entries, less constants that both propositions share."""
    size = len(prior.mean)
    roots = np.zeros((len(entries), 2, size, size))
    roots[:, :, *np.tril_indices(size)] = entries.reshape(len(entries), 2, -1)
    logs = np.einsum("nlii->nli", roots).copy()
    roots[..., range(size), range(size)] = np.exp(logs)
    precisions = roots @ roots.mT
    total = (logs * (np.array([[prior.between_df], [prior.within_df]]) - np.arange(size))).sum(axis=(1, 2))
    total -= np.einsum("nlij,lij->n", precisions, [prior.between_scale, prior.within_scale]) / 2
    assert prior.mean_cov is not None
    covariances, precision, pull = (
        np.linalg.inv(precisions),
        np.linalg.inv(prior.mean_cov),
        np.zeros((len(entries), size)),
    )
    for rows in sources:
        offset, residuals = rows.mean(axis=0) - prior.mean, rows - rows.mean(axis=0)
        own = np.linalg.inv(covariances[:, 0] + covariances[:, 1] / len(rows))
        total += (len(rows) - 1) * logs[:, 1].sum(axis=1) + np.linalg.slogdet(own / len(rows))[1] / 2
        total -= (
            np.einsum("nij,ij->n", precisions[:, 1], residuals.T @ residuals) + own @ offset @ offset
        ) / 2
        precision, pull = precision + own, pull + own @ offset
    squares = np.einsum("ni,ni->n", pull, np.linalg.solve(precision, pull[..., None])[..., 0])
    return total + (squares - np.linalg.slogdet(precision)[1]) / 2


def _log_marginal(
    sources: list[Array], prior: bayeslr.Prior, rng: np.random.Generator
) -> tuple[float, float]:
    fitting, draws = np.array_split(_gibbs(sources, prior, 60_000, rng), 2)
    proposal = stats.multivariate_normal(
        fitting.mean(axis=0), stats.Covariance.from_cholesky(np.linalg.cholesky(np.cov(fitting.T)))
    )
    proposed = proposal.rvs(len(draws), random_state=rng)
    forward, backward = (_log_joint(x, sources, prior) - proposal.logpdf(x) for x in (proposed, draws))
    value, up, down = bennett(forward[None], -backward[None])
    return value, (variance_of_mean(up) + variance_of_mean(down)) / up.mean() ** 2


def independent() -> None:
    """Few sources for the features, where the reference cases are thin."""
    print("| 10 sources, 6 features | bayeslr | Gibbs and one bridge for each model |\n|---|---|---|")
    rng, sds = np.random.default_rng(1), np.geomspace(30, 0.3, 6)
    for name, gap in (("same source", 0), ("another source", 1), ("an item 20 SDs outside", 20)):
        centres = rng.normal(size=(11, 6)) * sds
        centres = np.r_[centres, centres[-1:] + gap * sds * rng.normal(size=6)]
        *background, control, recovered = centres[:, None] + rng.normal(size=(12, 3, 6))
        result = bayeslr.compare(np.array(background), control, recovered, rng=1)
        same, different = (
            _log_marginal(background + items, result.prior, rng)
            for items in ([np.r_[control, recovered]], [control, recovered])
        )
        value, error = (same[0] - different[0]) / LN10, np.sqrt(same[1] + different[1]) / LN10
        print(
            f"| {name} | {result.log10_bf:.3f} +/- {result.log10_bf_mcse:.3f} | {value:.3f} +/- {error:.3f} |"
        )


if __name__ == "__main__":
    for study in (reference, seeds, calibration, independent):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study()
            print(flush=True)
