"""`bayeslr compare`."""

from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.reading import ITEM_HELP, reading_options


@click.command("compare", epilog=ITEM_HELP)
@click.argument("background", type=shared.INPUT_FILE)
@click.argument("control")
@click.argument("recovered")
@reading_options
@shared.problem_option
@shared.prior_option
@shared.model_option(plug_in=True)
@shared.precision_option
@shared.draws_option()
@shared.verbal_option
@click.option("--prior-odds", type=float, help="Your odds of M1 to M2, to get posterior odds.")
@shared.seed_option
@shared.json_option
@shared.report_option
@shared.save_option
def command(as_json: bool, report: str | None, save: str | None, **options: Any) -> None:
    """Give the Bayes factor, and a credible interval for the LR."""
    from bayeslr.evidence.compare import compare

    shared.deliver(compare(**options), as_json, report, save)
