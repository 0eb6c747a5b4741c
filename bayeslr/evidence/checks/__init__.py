"""Checks of the prior against the data, and of the data against the normal model."""

from bayeslr.evidence.checks.result import LEVEL, Check, Checks
from bayeslr.evidence.checks.run import run_checks

__all__ = ["LEVEL", "Check", "Checks", "run_checks"]
