"""`bayeslr sensitivity`"""

from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.prior import numbers
from bayeslr.cli.reading import ITEM_HELP, reading_options


@click.command("sensitivity", epilog=ITEM_HELP)
@click.argument("background", type=shared.INPUT_FILE)
@click.argument("control")
@click.argument("recovered")
@reading_options
@shared.prior_option
@click.option(
    "--factors",
    type=numbers,
    default="0.1,0.3,1,3,10",
    metavar="X,Y",
    help="Multiples of each part's strength.",
)
@shared.problem_option
@shared.model_option(plug_in=False)
@shared.precision_option
@shared.draws_option()
@shared.seed_option
@shared.json_option
@shared.report_option
@shared.save_option
def command(as_json: bool, report: str | None, save: str | None, **options: Any) -> None:
    """Weaken and strengthen each part of the prior, and show how the result moves."""
    from bayeslr.evidence.sensitivity import sensitivity

    with shared.progress_bar("Weighing") as progress:
        result = sensitivity(progress=progress, **options)
    shared.deliver(result, as_json, report, save)
