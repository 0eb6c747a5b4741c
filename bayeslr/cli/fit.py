"""`bayeslr fit`."""

from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.reading import reading_options


@click.command("fit")
@click.argument("background", type=shared.INPUT_FILE)
@reading_options
@shared.prior_option
@shared.draws_option(8192)
@shared.seed_option
@shared.json_option
@shared.report_option
@shared.save_option
def command(as_json: bool, report: str | None, save: str | None, **options: Any) -> None:
    """Estimate a data set's means, SDs and correlations."""
    from bayeslr.evidence.fit import fit

    shared.deliver(fit(**options), as_json, report, save)
