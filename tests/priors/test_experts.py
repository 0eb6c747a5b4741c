import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeslr
from bayeslr import Experts, InputError
from bayeslr.datasets import GLASS, synthetic_glass
from bayeslr.evidence.sensitivity import Sensitivity
from bayeslr.models import prior_parts as parts
from bayeslr.numerics.estimate import Estimate

FORMATS = Path(__file__).parents[1] / "formats"
CASE = synthetic_glass(sources=14)
QUICK = {"source": "source", "draws": 1024, "precision": 0.02, "rng": 1}
SDS = {"between_sd": np.sqrt(np.diag(GLASS.between)), "within_sd": np.sqrt(np.diag(GLASS.within))}


def believed(name, **changes):
    beliefs = {"mean": GLASS.mean, "strength": 10, "source_strength": 20, "name": name} | SDS
    return bayeslr.prior_from_beliefs(GLASS.features, **beliefs | changes)


@dataclass(frozen=True)
class Lognormal:
    """A prior and its likelihood in one, where log10 LR is normal with mean `shift + offset`."""

    name: str
    shift: float = 0.0
    offset: float = 0.0
    sd: float = 0.05
    problem: str = "common"

    def parts(self, problem):
        return ("shift", "offset")

    def with_part(self, part, other):
        return replace(self, **{part: getattr(other, part)})

    def strengthened(self, part, factor):
        return replace(self, **{part: getattr(self, part) * factor})

    def posterior(self, proposition, draws, rng):
        tilt = self.sd * math.log(10) * (proposition == "M1")
        return xr.Dataset({"z": (("chain", "draw"), rng.normal(tilt, 1, (4, draws // 4)))})

    def log_lr(self, parameters):
        return (self.shift + self.offset + self.sd * parameters["z"].values) * math.log(10)

    def log_moment(self, power, precision, rng):
        scale = power * math.log(10)
        return Estimate(scale * (self.shift + self.offset) + (scale * self.sd) ** 2 / 2)


@pytest.mark.parametrize(
    ("second", "overlap", "holding_one", "same", "main_part"),
    [
        (Lognormal("b", 2, 0.05), True, (), True, "offset"),
        (Lognormal("b", 3, -0.2), False, (), True, "shift"),
        (Lognormal("b", -0.02, 0), False, ("b",), False, "shift"),
        (Lognormal("b", 2, 0), True, (), True, None),
    ],
)
def test_verdicts_on_a_model_with_known_answers(second, overlap, holding_one, same, main_part):
    agreement = bayeslr.weigh_experts([Lognormal("a", 2), second], lambda prior: prior, rng=0).agreement
    assert (agreement.intervals_overlap, agreement.holding_one) == (overlap, holding_one)
    assert (agreement.same_proposition, agreement.main_part) == (same, main_part)


def test_the_shares_of_an_additive_gap_are_exact():
    priors = [Lognormal("a", 2, 0.5), Lognormal("middle", 2.5, 0.5), Lognormal("b", 4, 0.2)]
    agreement = bayeslr.weigh_experts(priors, lambda prior: prior, rng=0).agreement
    assert (agreement.highest, agreement.lowest) == ("b", "a")
    assert agreement.log10_gap_by_part == pytest.approx({"shift": 2, "offset": -0.3})


def test_a_lead_within_monte_carlo_error_is_not_passed_off_as_clear():
    class Noisy(Lognormal):
        def log_moment(self, power, precision, rng):
            return Estimate(super().log_moment(power, precision, rng).value, 0.01)

    result = bayeslr.weigh_experts([Noisy("a"), Noisy("b", 1, 0.999)], lambda prior: prior, rng=0)
    assert "the offset explains as much of the gap as the shift" in result.warnings[-1]


def test_plain_likelihoods_can_be_set_side_by_side():
    result = Experts.of({"one": Lognormal("", 1), "two": Lognormal("", -1)}, rng=0)
    assert result.agreement.supports == {"one": "M1", "two": "M2"}
    with pytest.raises(InputError, match="different propositions"):
        Experts.of({"one": result[0], "two": Lognormal("", problem="specific")})


def test_an_infinite_sd_makes_the_quantile_intervals_decide():
    first, second = (bayeslr.weigh(Lognormal("", shift), rng=0) for shift in (1, 3))
    agreement = Experts.of({"a": replace(first, log10_lr_sd=math.inf), "b": second}).agreement
    assert (agreement.interval, agreement.intervals_overlap, agreement.holding_one) == (
        "equal-tailed",
        False,
        (),
    )


@pytest.mark.parametrize(
    ("problem", "changes", "part"),
    [
        (
            "common",
            {"between_sd": 3 * SDS["between_sd"], "mean_sd": SDS["between_sd"] / 10**0.5},
            parts.BETWEEN,
        ),
        ("specific", {"source_within_sd": 5 * SDS["within_sd"]}, parts.SOURCE_WITHIN),
    ],
)
def test_each_expert_gets_what_compare_gives_and_the_changed_part_takes_the_gap(problem, changes, part):
    priors = [believed("a"), believed("b", **changes)]
    result = bayeslr.experts(*CASE, priors=priors, problem=problem, **QUICK)
    assert result["b"].log10_bf == bayeslr.compare(*CASE, prior=priors[1], problem=problem, **QUICK).log10_bf
    assert result.agreement.main_part == part
    assert result.agreement.log10_gap_by_part[part] == pytest.approx(result.agreement.log10_gap, abs=0.05)
    assert [warning[:3] for warning in result.warnings if "conflict" in warning] == ["[b]"]


def test_several_controls_and_the_default_prior():
    controls = {"own": CASE.control, "other": "pane3"}
    priors = {"weak": None, "firm": believed("")}
    result = bayeslr.experts(CASE.background, controls, CASE.recovered, priors=priors, **QUICK)
    table = result.to_dataframe()
    assert table[["control", "expert", "supports"]].values.tolist() == [
        ["own", "weak", "M1"],
        ["own", "firm", "M1"],
        ["other", "weak", "M2"],
        ["other", "firm", "M2"],
    ]
    assert table["log10_upper"][3] == result["firm", "other"].interval().log10_upper
    assert len(result["firm", "other"].case.background.labels) == 13
    with pytest.raises(InputError, match="several controls"):
        _ = result.agreement


def test_a_control_given_as_rows_or_columns_is_one_control():
    for control in (CASE.control.values.tolist(), CASE.control.to_dict("list")):
        result = bayeslr.experts(CASE.background, control, CASE.recovered, priors=[None, None], **QUICK)
        assert len(result.controls) == 1 and len(result.names) == 2


def test_the_commands(run, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in CASE._fields]
    for file, table in zip(files, CASE, strict=True):
        table.to_csv(file, index=False)
    priors = []
    for folder, shift in (("=near", 0), ("far", 3)):
        (tmp_path / folder).mkdir()
        believed("prior.json", mean=GLASS.mean + shift).save(tmp_path / folder / "prior.json")
        priors += ["--prior", tmp_path / folder / "prior.json"]
    common = [*files, "--source", "source", "--seed", 1, "--json"]
    printed = json.loads(run("experts", *common, *priors, "--csv", tmp_path / "table.csv").stdout)
    alone = json.loads(run("compare", *common, *priors[2:]).stdout)
    assert printed["experts"][1].keys() >= alone.keys()
    assert printed["experts"][1]["interval_log10"] == alone["interval_log10"]
    assert ["conflict" in " ".join(expert["warnings"]) for expert in printed["experts"]] == [False, True]
    assert pd.read_csv(tmp_path / "table.csv")["expert"][0].startswith("'=near")
    for wrong in (priors[:2], [*priors, "--prior", "missing.json"]):
        assert run("experts", *common, *wrong).exit_code == 2
    varied = json.loads(run("sensitivity", *common, *priors[2:], "--factors", "2").stdout)
    assert varied["sensitivity"][0]["log10_bf"] == alone["log10_bf"]


def test_sensitivity_matches_comparisons_under_priors_stated_at_that_strength():
    result = bayeslr.sensitivity(*CASE, prior=believed("a"), problem="specific", factors=[0.25], **QUICK)
    assert result.log10_bf.sizes == {"part": 5, "factor": 2}
    weaker = bayeslr.compare(*CASE, prior=believed("a", source_strength=5), problem="specific", **QUICK)
    assert float(result.log10_bf.loc[parts.SOURCE_WITHIN, 0.25]) == pytest.approx(weaker.log10_bf, abs=0.02)
    assert abs(weaker.log10_bf - result.base.log10_bf) > 0.04


def test_sensitivity_of_any_model():
    result = bayeslr.weigh_sensitivity(Lognormal("a", 1, 0.1), lambda prior: prior, factors=[3, 2], rng=0)
    np.testing.assert_allclose(result.log10_bf, [[1.1, 2.1, 3.1], [1.1, 1.2, 1.3]], atol=0.003)
    assert result.main_part == "shift"
    assert len(result.to_dataframe()) == 6
    with pytest.raises(InputError, match="above 0"):
        bayeslr.weigh_sensitivity(Lognormal("a"), lambda prior: prior, factors=[0])


@pytest.mark.parametrize(("kind", "file"), [(Experts, "experts-v1.nc"), (Sensitivity, "sensitivity-v1.nc")])
def test_stored_results_load_whole(kind, file, tmp_path):
    result = kind.load(FORMATS / file)
    assert "shift" in repr(result)
    result.save(tmp_path / file)
    assert kind.load(tmp_path / file).to_dict() == result.to_dict()


def test_the_other_makers_prior_for_the_source_explains_the_reference_gap(reference_dir):
    folders = [reference_dir / f"panes-AA-AA-expert{number}" for number in (1, 2)]
    files = [folders[0] / f"{name}.csv" for name in CASE._fields]
    result = bayeslr.experts(
        *files, priors=[folder / "prior.json" for folder in folders], problem="specific", **QUICK
    )
    assert result[1].log10_bf == pytest.approx(-3.67, abs=0.05)
    assert (result.agreement.same_proposition, result.agreement.main_part) == (False, parts.SOURCE_MEAN)
