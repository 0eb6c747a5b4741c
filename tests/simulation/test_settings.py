"""Settings files, and what is refused."""

import numpy as np
import pytest

from bayeslr import InputError, prior_from_data, study
from bayeslr.datasets import GLASS, synthetic_glass

QUICK = {"workers": 0, "rng": 1, "replicates": 1, "sizes": 10}
OWN = """\
Problem = "Specific"
sizes = [100, 10]
scenarios = "normal"
source-rows = 2
seed = 7

[population]
features = ["a", "b"]
mean = [0, 1.5e-9]
between_sd = [1, 2e-9]
within = [[0.01, 0], [0, 1e-20]]
source_mean = [0.5, 0]
"""


@pytest.fixture
def toml(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return tmp_path / "study.toml"

    return write


def test_a_file_gives_what_keywords_give_and_keywords_take_precedence(toml):
    as_windows_saves_it = toml(OWN.replace("\n", "\r\n"), "utf-8-sig")
    from_file = study.consistency(settings=as_windows_saves_it, replicates=1, source_rows=3, workers=0)
    population = {"features": "a,b", "mean": np.array([0, 1.5e-9]), "between_sd": (1, 2e-9)}
    population |= {"within": np.diag([0.01, 1e-20]), "source_mean": [0.5, 0]}
    settings = {"sizes": np.array([10, 100]), "scenarios": ["normal"], "source_rows": np.int64(3)}
    from_keywords = study.consistency(
        problem="specific", population=population, **settings, replicates=1, workers=0, rng=7
    )
    assert from_file.settings == from_keywords.settings
    assert from_file.data.equals(from_keywords.data)
    assert from_file.failed == 0


def test_files_are_found_beside_the_settings_and_items_may_be_named(toml, tmp_path):
    background = synthetic_glass().background
    background.to_csv(tmp_path / "panes.csv", index=False)
    prior_from_data(synthetic_glass(rng=1).background, source="source").save(tmp_path / "prior.json")
    lines = (
        'background = "panes.csv"\nsource = "source"\ncontrol = "pane1:1-3"\nrecovered = "panes.csv@pane2"'
    )
    result = study.agreement(settings=toml(f'{lines}\npriors = ["prior.json"]'), grow="control", **QUICK)
    assert "58 sources" in " ".join(repr(result).split())
    assert result.findings()["experts"][1]["name"] == "default prior"
    assert result.failed == 0


def test_the_population_may_be_the_datasets_own():
    stated, default = (study.consistency(**QUICK, **extra) for extra in ({"population": GLASS}, {}))
    assert stated.data.equals(default.data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sizes = [10,", "study.toml: it cannot be read as a TOML file"),
        ("replicate = 3", "study.toml: replicate is no setting of this study. The choices are: problem"),
        ("factor = 3", "factor is no setting of this study"),
        ("draws = 1e9", "study.toml: the setting draws is wrong"),
        ("precision = nan", "the setting precision is wrong"),
        ("model = 'kernel-plugin'", "the setting model is wrong"),
        ("population = 3", "the setting population is wrong"),
        ("[population]\nbetween_sd = [1]", "the setting population.mean is missing"),
        ("[population]\nmean = [0]\nsd = [1]", "population.sd is no setting"),
        ("[population]\nmean = [0]\nbetween_sd = [1]", "exactly one of within and within_sd"),
        (
            "[population]\nmean = [0]\nbetween_sd = [1, 2]",
            "population.between_sd must be a list of 1 numbers",
        ),
        ("[population]\nmean = [0, 0]\nbetween = [[1, 2], [2, 1]]", "population.between is not positive"),
        ("[population]\nmean = [0]\nbetween = [[1]]\nwithin = [[1]]\nsource_mean = [1]", "specific-source"),
        ("scenarios = ['small_control']", "the control is always fixed"),
        ("source_rows = 1", "The default prior cannot be made from 10 source"),
        ("log10 = true", "no background is given"),
        ("control = 'a.csv'", "got only control"),
        ("background = ['a.csv']", "background must be a name in quotes"),
        ("background = 'absent.csv'\nsource = 'pane'", "absent.csv"),
        ("background = 'a.csv'\nsource = 3", "source must be a name in quotes"),
        ("prior = 4", "A prior must be"),
        ("prior = 'absent.json'", "absent.json: there is no such file"),
    ],
)
def test_bad_settings_are_refused_by_name_before_anything_is_written(toml, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        study.consistency(tmp_path / "out", settings=toml(text), **QUICK)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "the setting replicates is wrong"),
        ({"sizes": [10, 10**9]}, "the setting sizes.1 is wrong"),
        ({"sizes": list(range(10, 90)), "replicates": 10**6}, "results are past the limit"),
        ({"sizes": 10**7, "model": "robust"}, "simulated rows are past the limit"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"workers": -1}, "workers must be a whole number"),
        ({"rng": "seed"}, "rng must be"),
    ],
)
def test_bad_keywords_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        study.coverage(**QUICK | options)


def test_agreement_on_real_data_needs_the_items_and_a_prior():
    with pytest.raises(InputError, match="one or two priors"):
        study.agreement(background=synthetic_glass().background, source="source", **QUICK)
