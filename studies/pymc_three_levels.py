"""Pane, fragment and shot, with LKJ priors, on the CSAFE glass: python studies/pymc_three_levels.py [PAGE]

Data: S. Park, A. Carriquiry and D. Peate, Iowa State University and University of Iowa, 2018.
"""

import sys

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import helmert

import bayeslr
from bayeslr.types import Array

ELEMENTS = ["K39", "Na23", "Fe57"]
FRAGMENTS, SHOTS = 8, 5


def read_panes() -> dict[str, Array]:
    """Give one maker's panes as arrays over (fragment, shot, element), in 100 ln(element / calcium)."""
    glass = bayeslr.datasets.csafe_glass().query("Company == 'CompanyA'")
    glass = glass.groupby(["pane", "fragment"]).head(SHOTS).groupby("pane").head(FRAGMENTS * SHOTS)
    ratios = 100 * np.log(glass[ELEMENTS].div(glass["Ca42"], axis=0))
    return {
        str(pane): rows.to_numpy().reshape(FRAGMENTS, SHOTS, -1)
        for pane, rows in ratios.groupby(glass["pane"])
    }


def contrasts(values: Array) -> Array:
    """Give independent rows that vary as the last axis but one does about its mean."""
    return (helmert(values.shape[-2]) @ values).reshape(-1, len(ELEMENTS))


def three_levels(background: Array, control: Array, recovered: Array, sd: float) -> bayeslr.PymcLikelihood:
    def covariance(name: str) -> pt.TensorVariable:
        sds = pm.HalfNormal.dist(sd, shape=len(ELEMENTS))
        root = pm.LKJCholeskyCov(f"{name}_root", n=len(ELEMENTS), eta=2, sd_dist=sds, compute_corr=False)
        root = pm.math.expand_packed_triangular(len(ELEMENTS), root)
        return pm.Deterministic(name, root @ root.T, dims=("element", "element2"))

    def one_pane(name: str, shots: Array) -> None:
        """Observe the means of fragments that share a pane."""
        count = len(shots)
        joint = pt.linalg.kron(np.ones((count, count)), pane) + pt.linalg.kron(np.eye(count), of_mean)
        pm.MvNormal(name, pt.tile(mu, count), joint, observed=shots.mean(axis=1).ravel())

    with pm.Model(coords={"element": ELEMENTS, "element2": ELEMENTS}) as model:
        mu = pm.Normal("mu", [-400, 50, -450], 100, dims="element")
        pane, fragment, shot = map(covariance, ("pane", "fragment", "shot"))
        of_mean = fragment + shot / SHOTS

        # These hold under both propositions. So does the scatter of the items' own shots.
        means = background.mean(axis=2)
        pm.MvNormal("panes", mu, pane + of_mean / FRAGMENTS, observed=means.mean(axis=1))
        pm.MvNormal("fragments", 0, of_mean, observed=contrasts(means))
        pm.MvNormal("shots", 0, shot, observed=contrasts(np.vstack([*background, control, recovered])))

        one_pane("both", np.vstack([control, recovered]))
        one_pane("control", control)
        one_pane("recovered", recovered)
    return bayeslr.PymcLikelihood(model, m1="both", m2=["control", "recovered"])


if __name__ == "__main__":
    panes = read_panes()
    near, far = panes.pop("AA"), panes.pop("AAB")
    background, recovered = np.array(list(panes.values())), near[5:]
    same = three_levels(background, near[:5], recovered, sd=10)
    result = bayeslr.weigh(same, rng=1)
    print(result, flush=True)
    if len(sys.argv) > 1:
        bayeslr.report.write_report(result, sys.argv[1])
    priors = {
        f"SDs up to about {2 * sd}%": three_levels(background, far[:5], recovered, sd) for sd in (10, 3)
    }
    print(bayeslr.Experts.of(priors, precision=0.01, rng=1))
