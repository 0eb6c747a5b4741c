"""`bayeslr evaluate`."""

from typing import Any

import click

from bayeslr.cli.judging import deliver_judged, judging_options
from bayeslr.cli.shared import INPUT_FILE


@click.command("evaluate")
@click.argument("scores", type=INPUT_FILE)
@click.option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt.")
@judging_options
def command(
    scores: str, as_json: bool, report: str | None, save_calibrator: str | None, **settings: Any
) -> None:
    """Judge any method's scores.

    SCORES has the columns log10_lr and same (1 or 0). If it names each pair's sources, in the columns control
    and recovered or in the column source, the bootstrap and the calibration's folds go by source.
    """
    from bayeslr.validation.metrics import evaluate

    deliver_judged(evaluate(scores, **settings), as_json, report, save_calibrator)
