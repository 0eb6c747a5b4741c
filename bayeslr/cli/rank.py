"""`bayeslr rank`."""

from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.judging import threads_option
from bayeslr.cli.reading import reading_options


@click.command("rank")
@click.argument("database", type=shared.INPUT_FILE)
@click.argument("recovered")
@reading_options
@click.option("--background", type=shared.INPUT_FILE, help="Other sources; else the database's other folds.")
@shared.model_option(plug_in=True)
@shared.problem_option
@shared.prior_option
@click.option("--folds", type=int, default=10, help="The database's folds, when there is no --background.")
@click.option("--top", type=click.IntRange(min=1), default=10, help="How many sources to print.")
@click.option("-o", "--output", type=shared.OUTPUT_FILE, metavar="FILE.csv", help="Write the whole ranking.")
@threads_option
@shared.seed_option
@shared.json_option
@shared.report_option
def command(output: str | None, as_json: bool, report: str | None, **settings: Any) -> None:
    """Rank a database's sources for one recovered item.

    RECOVERED is a file of the item's rows, or FILE@SOURCE.
    """
    from bayeslr.validation.ranking import rank

    with shared.progress_bar("Sources") as progress:
        result = rank(progress=progress, **settings)
    shared.deliver(result, as_json, report)
    if output:
        result.save_csv(output)
