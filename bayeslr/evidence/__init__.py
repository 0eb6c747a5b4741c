"""Bayes factors, intervals, checks and expert comparisons, for any likelihood."""
