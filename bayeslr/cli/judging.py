"""Options and output that validate, rank and evaluate have in common."""

from collections.abc import Callable
from typing import Any

import click

from bayeslr.cli.shared import OUTPUT_FILE, json_option, report_option, seed_option, show

threads_option = click.option("--threads", type=click.IntRange(min=1), help="By default, one for each core.")

_OPTIONS = (
    click.option(
        "--calibration",
        type=click.Choice(["logistic", "pav", "kde"], case_sensitive=False),
        default="logistic",
        help="The calibrator to cross-validate and to save.",
    ),
    click.option(
        "--save-calibrator",
        type=OUTPUT_FILE,
        metavar="FILE.json",
        help="Fit it to all pairs, for `calibrate`.",
    ),
    click.option("--replicates", type=int, default=1000, help="The bootstrap's size, or 0 for no intervals."),
    seed_option,
    json_option,
    report_option,
)


def judging_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def deliver(result: Any, as_json: bool, report: str | None, save_calibrator: str | None = None) -> None:
    """Print a result, then write the files that were asked for."""
    show(result, as_json)
    if save_calibrator:
        result.calibrator().save(save_calibrator)
    if report:
        from bayeslr.report.writing import write_report

        write_report(result, report)
