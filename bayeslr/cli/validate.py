"""`bayeslr validate`."""

from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.judging import deliver_judged, judging_options, threads_option
from bayeslr.cli.reading import reading_options


@click.command("validate")
@click.argument("background", type=shared.INPUT_FILE)
@click.argument("controls", type=shared.INPUT_FILE, required=False)
@click.argument("recovered", type=shared.INPUT_FILE, required=False)
@reading_options
@shared.model_option(plug_in=True)
@shared.problem_option
@shared.prior_option
@click.option("--folds", type=int, default=5, help="The folds, when BACKGROUND is given alone.")
@click.option("--pairs", type=shared.OUTPUT_FILE, metavar="FILE.csv", help="Write every pair's value.")
@threads_option
@judging_options
def command(
    pairs: str | None, as_json: bool, report: str | None, save_calibrator: str | None, **settings: Any
) -> None:
    """Run a model on all pairs of known sources, and judge it.

    Every source of CONTROLS meets every source of RECOVERED, and equal labels in those two mean the same
    source. Given alone, BACKGROUND is cross-validated by source, with each source's rows split in half.
    """
    from bayeslr.validation.all_pairs import validate

    with shared.progress_bar("Pairs") as progress:
        result = validate(progress=progress, **settings)
    deliver_judged(result, as_json, report, save_calibrator)
    if pairs:
        result.save_pairs(pairs)
