import runpy
from pathlib import Path

import numpy as np
import pytest

from bayeslr.datasets import synthetic_glass


@pytest.fixture(scope="module")
def study():
    return runpy.run_path(str(Path(__file__).parents[2] / "studies" / "two_experts.py"))


def test_the_study_runs_on_a_file_laid_out_like_the_papers(study, tmp_path):
    table = synthetic_glass(sources=62).background.drop(columns="source")
    table.insert(0, "Window", np.arange(310) // 5 + 1)
    table.insert(
        1, "Group", np.select([table["Window"].isin([*range(1, 16), 48]), table["Window"] < 32], [1, 2], 3)
    )
    table.to_csv(tmp_path / "glass.txt", sep=" ", index=False)
    common = study["weigh"](study["aitken_lucy"](tmp_path / "glass.txt"))["common"]
    assert common.controls == ("same (10)", "similar (6)", "different (48)")
    assert len(common[0, "different (48)"].case.background.labels) == 14
    assert common[0, "same (10)"].log10_bf > 0 > common[0, "different (48)"].log10_bf


def test_the_csafe_groups_share_no_pane(study, data_dir):
    layout = study["csafe"]()
    groups = [set(group["pane"]) for group in (layout.case, layout.first_expert, layout.second_expert)]
    assert (list(map(len, groups)), len(set.union(*groups))) == ([16, 15, 17], 48)
    assert (layout.same, layout.similar, layout.different) == ("AA", "AI", "AG")
