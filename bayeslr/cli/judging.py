"""Options and output that validate, rank and evaluate have in common."""

from collections.abc import Callable
from typing import Any

import click

from bayeslr.cli.shared import OUTPUT_FILE, deliver, json_option, report_option, seed_option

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


def deliver_judged(result: Any, as_json: bool, report: str | None, save_calibrator: str | None) -> None:
    deliver(result, as_json, report)
    if save_calibrator:
        result.calibrator().save(save_calibrator)
