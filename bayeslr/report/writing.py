"""Choose the report that suits a result."""

from pkgutil import resolve_name
from typing import Any

from bayeslr.errors import InputError
from bayeslr.types import PathLike

# A result's class, and its function of (result, path). Names, so that no report imports another's libraries.
WRITERS = {
    "Comparison": "comparison:write_comparison",
    "Evidence": "comparison:write_evidence",
    "PluginComparison": "comparison:write_plugin_comparison",
    "Fit": "comparison:write_fit",
    "Prior": "comparison:write_prior",
    "Experts": "experts:write_experts",
    "Sensitivity": "experts:write_sensitivity",
    "Evaluation": "validation:write_evaluation",
    "Ranking": "validation:write_ranking",
    "Study": "studies:write_study",
    "FireModel": "fire:write_model",
    "FireScores": "fire:write_scores",
    "FireValidation": "fire:write_validation",
}


def write_report(result: Any, path: PathLike) -> None:
    """Write a result as one HTML page that needs no other file and no network.

    Parameters
    ----------
    result
        What `compare`, `fit`, `experts` or another of bayeslr's main functions returned.
    path : path-like
    """
    for kind in type(result).__mro__:
        if kind.__name__ in WRITERS:
            resolve_name(f"bayeslr.report.{WRITERS[kind.__name__]}")(result, path)
            return
    raise InputError(f"There is no report for a {type(result).__name__}, only for: {', '.join(WRITERS)}.")
