"""What `weigh` and `compare` return."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from bayeslr.data.measurements import Case
from bayeslr.display import Displayed, Section, warning_sections
from bayeslr.evidence import stored, wording
from bayeslr.evidence.averages import Average
from bayeslr.evidence.checks import Checks
from bayeslr.evidence.diagnostics import Diagnostics
from bayeslr.evidence.lr_posterior import LrPosterior
from bayeslr.evidence.verbal import PROPOSITIONS, VerbalScale
from bayeslr.models.prior import Prior
from bayeslr.types import Array, Problem

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evidence(LrPosterior, Displayed, stored.Stored):
    """The Bayes factor of any likelihood, with its intervals, its posteriors and their diagnostics.

    Attributes
    ----------
    problem : {"common", "specific"}
    propositions : (str, str)
        M1 and M2 in words.
    posterior, posterior_m1 : xarray.Dataset
        The parameters under M2 and under M1, over `chain` and `draw`.
    log10_lr_draws_m1 : ndarray, shape (chain, draw)
        The LR function at the draws under M1.
    averages : (Average, Average)
        Eq 13 and 15 for the common source, or Eq 14 and 16 for the specific source.
    diagnostics : Diagnostics
        ArviZ's R-hat and ESS under M2.
    seed, precision, draws
        The settings that repeat this result.
    verbal : VerbalScale
    prior_odds : float or None
        The odds of M1 to M2 before the findings, if any were given.
    """

    problem: Problem
    propositions: tuple[str, str]
    posterior: xr.Dataset
    posterior_m1: xr.Dataset
    log10_lr_draws_m1: Array
    averages: tuple[Average, Average]
    diagnostics: Diagnostics
    seed: int
    precision: float
    draws: int
    verbal: VerbalScale
    prior_odds: float | None

    @property
    def sentence(self) -> str:
        """The Bayes factor in words."""
        caution = "" if self.converged else "This estimate has not converged: see the warnings. "
        return caution + self.verbal.sentence(self.log10_bf, self.propositions)

    @property
    def log10_posterior_odds(self) -> float | None:
        """Eq 9, if prior odds were given."""
        return wording.odds(self.log10_bf, self.prior_odds).get("log10_posterior_odds")

    def result_section(self) -> Section:
        """Give the Bayes factor, the LR's SD and the sentence."""
        error = f"+/- {self.log10_bf_mcse:.1g} (Monte Carlo)" if self.log10_bf_mcse else "exact"
        rows = [
            wording.value_row("Bayes factor", self.log10_bf, error + ", NOT CONVERGED" * (not self.converged))
        ]
        rows += [*self._beside_bayes_factor(), wording.value_row("Posterior SD of the LR", self.log10_lr_sd)]
        rows += wording.odds_rows(self.log10_bf, self.prior_odds)
        return Section("Result", rows, ("", "value", "log10", ""), [self.sentence])

    def _beside_bayes_factor(self) -> list[tuple[str, ...]]:
        return []

    def case_section(self) -> Section:
        """Say what was compared."""
        return wording.case_section(self.problem, self.propositions)

    def interval_section(self) -> Section:
        return wording.interval_section(self)

    def averages_section(self) -> Section:
        return wording.averages_section(
            self.averages, f"Chains: {self.diagnostics.summary}. Seed {self.seed}."
        )

    def sections(self) -> list[Section]:
        parts = (self.case_section, self.result_section, self.interval_section, self.averages_section)
        return [*(part() for part in parts), *warning_sections(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        interval = self.interval()
        return {
            "log10_bf": self.log10_bf,
            "log10_bf_mcse": self.log10_bf_mcse,
            "converged": self.converged,
            "log10_lr_sd": self.log10_lr_sd,
            "interval_log10": interval.log10_ends,
            "interval_mass": interval.mass,
            "interval_with_mc_error_log10": self.interval(include_mc_error=True).log10_ends,
            "equal_tailed_log10": self.equal_tailed_interval().log10_ends,
            "hdi_log10": self.hdi().log10_ends,
            "averages": [asdict(average) | {"reliable": average.reliable} for average in self.averages],
            "max_rhat": self.diagnostics.max_rhat,
            "min_ess": self.diagnostics.min_ess,
            "sentence": self.sentence,
            **wording.odds(self.log10_bf, self.prior_odds),
            "problem": self.problem,
            "seed": self.seed,
            "precision": self.precision,
            "draws": self.draws,
            "warnings": self.warnings,
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Evidence):
    """The evidence in one case under a built-in model. It has all that `Evidence` has.

    Attributes
    ----------
    model : str
    case : Case
        The data as they were used.
    prior : Prior
        The prior as it was used, with the specific source's part filled in where that was derived.
    prior_note : str
        Which prior that is, in words.
    checks : Checks
        Prior-data conflict and the model checks.
    log10_plugin_lr : float or None
        The normal model's LR function at the ANOVA estimates, if the background allows those.
    plugin_notes : tuple of str
    """

    model: str
    case: Case
    prior: Prior
    prior_note: str
    checks: Checks
    log10_plugin_lr: float | None
    plugin_notes: tuple[str, ...]

    @property
    def features(self) -> tuple[str, ...]:
        return self.case.background.features

    def _beside_bayes_factor(self) -> list[tuple[str, ...]]:
        if self.log10_plugin_lr is None:
            return [("Plug-in LR", "none", "", "")]
        return [wording.value_row("Plug-in LR", self.log10_plugin_lr, "normal model at the ANOVA estimates")]

    def result_section(self) -> Section:
        section = super().result_section()
        return replace(section, text=[*section.text, *self.plugin_notes])

    def interval_section(self) -> Section:
        section = super().interval_section()
        return replace(section, text=[*section.text, *[wording.SMALL_CONTROL] * (self.problem == "specific")])

    def case_section(self) -> Section:
        rows = [("Model", self.model), ("Prior", self.prior_note), ("Checks", self.checks.summary)]
        return wording.case_section(self.problem, self.propositions, [*wording.case_rows(self.case), *rows])

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        return super().to_dict() | {
            "model": self.model,
            "log10_plugin_lr": self.log10_plugin_lr,
            "plugin_notes": self.plugin_notes,
            "prior": self.prior_note,
            "checks": self.checks.to_dict(),
            **wording.inputs(vars(self.case)),
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PluginComparison(Displayed, stored.Stored):
    """A plug-in likelihood ratio, which treats estimated parameters as known and so has no interval.

    Attributes
    ----------
    log10_lr : float
    model, problem, case, checks, verbal, prior_odds, warnings
        As in `Comparison`.
    """

    log10_lr: float
    model: str
    problem: Problem
    case: Case
    checks: Checks
    verbal: VerbalScale
    prior_odds: float | None
    warnings: list[str]

    @property
    def features(self) -> tuple[str, ...]:
        return self.case.background.features

    @property
    def sentence(self) -> str:
        return self.verbal.sentence(self.log10_lr, PROPOSITIONS[self.problem])

    def sections(self) -> list[Section]:
        about = [*wording.case_rows(self.case), ("Model", self.model), ("Checks", self.checks.summary)]
        rows = [wording.value_row("Plug-in LR", self.log10_lr, "treats the estimated parameters as known")]
        rows += wording.odds_rows(self.log10_lr, self.prior_odds)
        return [
            wording.case_section(self.problem, PROPOSITIONS[self.problem], about),
            Section("Result", rows, ("", "value", "log10", ""), [self.sentence]),
            *warning_sections(self.warnings),
        ]

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints."""
        return {
            "log10_lr": self.log10_lr,
            "sentence": self.sentence,
            **wording.odds(self.log10_lr, self.prior_odds),
            "model": self.model,
            "problem": self.problem,
            "checks": self.checks.to_dict(),
            "warnings": self.warnings,
            **wording.inputs(vars(self.case)),
        }
