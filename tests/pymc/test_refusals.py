import numpy as np
import pymc as pm
import pytest

from bayeslr import InputError, PymcLikelihood


def counts(prior=lambda: pm.Gamma("rate", 2, 1), under_m1=lambda rate: rate + 6, seen=9):
    with pm.Model() as model:
        rate = prior()
        pm.Poisson("background", rate, observed=[1, 0, 3])
        pm.Poisson("contact", under_m1(rate), observed=seen)
        pm.Poisson("chance", rate, observed=9)
    return model


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"prior": lambda: pm.Poisson("rate", 3)}, {}, "'rate': discrete"),
        ({"prior": lambda: pm.HalfFlat("rate")}, {}, "'rate': its prior is improper"),
        ({"prior": lambda: pm.math.exp(pm.Flat("log_rate"))}, {}, "'log_rate': its prior is improper"),
        ({"prior": lambda: pm.HalfNormal("rate", np.inf, initval=1)}, {}, "'rate': the log density is not"),
        ({"under_m1": lambda rate: rate - 9}, {}, "'contact': the log density is not finite"),
        ({"under_m1": lambda rate: rate + pm.Gamma("left", 6, 1)}, {}, "'left': only one proposition"),
        ({"seen": [9, 2]}, {}, r"'contact'; 2 values\) and m2 \('chance'; 1 values\) observe different"),
        ({}, {"m1": "rate"}, "m1 names 'rate', which is not among .*'background', 'contact', 'chance'"),
        ({}, {"m1": []}, "must each name"),
        ({}, {"m1": ["contact", "chance"]}, "'chance': named in both"),
        ({}, {"latent": "rate"}, "'rate': named in latent, but"),
        ({}, {"latent": "chance"}, "latent names 'chance'"),
        ({}, {"problem": "same"}, "problem must be"),
        ({}, {"propositions": "ab"}, "two clauses"),
        ({}, {"max_draws": 0}, "draws must be"),
    ],
)
def test_what_cannot_be_weighed_is_refused_by_name(changes, settings, message):
    with pytest.raises(InputError, match=message):
        PymcLikelihood(counts(**changes), **{"m1": "contact", "m2": "chance"} | settings)


def test_a_parameter_of_one_proposition_can_be_confirmed():
    model = counts(under_m1=lambda rate: rate + pm.Gamma("left", 6, 1))
    assert PymcLikelihood(model, m1="contact", m2="chance", latent=[])._model.n_parameters == 2


def test_something_else_than_a_model_is_refused():
    with pytest.raises(InputError, match="must be a pymc"):
        PymcLikelihood(counts, m1="contact", m2="chance")


def test_labels_survive_and_later_data_have_no_effect():
    with pm.Model(coords={"colour": ["red", "blue"]}) as model:
        shares = pm.Dirichlet("shares", np.ones(2), dims="colour")
        pm.Deterministic("odds", pm.Data("scale", 2.0) * shares[0] / shares[1])
        same = pm.Bernoulli("same", 0.9, observed=1)
        other = pm.Bernoulli("other", shares[0], observed=1)
        pm.Multinomial("background", 5, shares, observed=[2, 3])
    compiled = PymcLikelihood(model, m1=same, m2=other)._model
    pm.set_data({"scale": 5.0}, model=model)
    points = np.array([[[0.3], [-1.0]]])
    draws = compiled.labelled(points)
    red, blue = (draws["shares"].sel(colour=colour).values for colour in ("red", "blue"))
    assert draws["odds"].values == pytest.approx(2 * red / blue)
    assert compiled.points(draws) == pytest.approx(points)
