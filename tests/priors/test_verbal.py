import json
from pathlib import Path

import pytest

from bayeslr import InputError
from bayeslr.evidence.verbal import EVETT, PROPOSITIONS, VerbalScale, as_scale

STORED = Path(__file__).parents[1] / "formats" / "verbal-scale-v1.json"


@pytest.mark.parametrize(
    ("log10_lr", "word"),
    [
        (0, "neutral"),
        (1e-9, "limited"),
        (0.999, "limited"),
        (1, "moderate"),
        (2, "moderately strong"),
        (3, "strong"),
        (4, "very strong"),
        (float("inf"), "very strong"),
    ],
)
def test_evett_scale(log10_lr, word):
    assert EVETT.strength(log10_lr) == EVETT.strength(-log10_lr) == word


def test_the_sentence_speaks_of_the_findings_given_each_proposition():
    first, second = PROPOSITIONS["specific"]
    assert EVETT.sentence(2, (first, second)).startswith(
        f"The findings are about 100 times more probable if {first} than if {second}."
    )
    assert "1e620 times less probable" in EVETT.sentence(-620).replace("1.00e", "1e")
    assert "support for the second" in EVETT.sentence(-620)
    assert "neutral" in EVETT.sentence(0.0)


def test_a_stored_scale_loads(tmp_path):
    scale = as_scale(STORED)
    assert scale == VerbalScale(["weak", "fair", "strong"], [1, 3], "our scale")
    scale.save(tmp_path / "again.json")
    assert as_scale(tmp_path / "again.json") == scale


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"log10_boundaries": [3, 1]}, "increasing"),
        ({"log10_boundaries": [1]}, "must list 2"),
        ({"words": "weak"}, "field words"),
        ({"thresholds": [1, 2]}, "thresholds"),
    ],
)
def test_a_bad_scale_is_refused(tmp_path, changes, message):
    (tmp_path / "scale.json").write_text(json.dumps(json.loads(STORED.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        VerbalScale.load(tmp_path / "scale.json")
