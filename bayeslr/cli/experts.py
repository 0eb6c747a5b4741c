"""`bayeslr experts`"""

from pathlib import Path
from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.reading import ITEM_HELP, reading_options


@click.command("experts", epilog=ITEM_HELP)
@click.argument("background", type=shared.INPUT_FILE)
@click.argument("controls", metavar="CONTROL...", nargs=-1, required=True)
@click.argument("recovered")
@reading_options
@click.option(
    "--prior",
    "priors",
    multiple=True,
    required=True,
    metavar="FILE",
    help="An expert's prior file, or the word default. Give two or more.",
)
@shared.problem_option
@shared.model_option(plug_in=False)
@shared.precision_option
@shared.draws_option()
@shared.verbal_option
@shared.seed_option
@shared.json_option
@click.option("--csv", type=shared.OUTPUT_FILE, metavar="FILE.csv", help="Write the table of results.")
@shared.report_option
@shared.save_option
def command(
    controls: tuple[str, ...],
    priors: tuple[str, ...],
    as_json: bool,
    csv: str | None,
    report: str | None,
    save: str | None,
    **options: Any,
) -> None:
    """Compare the results of two or more experts' priors, for one control or several."""
    from bayeslr.evidence.experts import experts
    from bayeslr.storage import write_csv

    given = [None if prior == "default" and not Path(prior).exists() else prior for prior in priors]
    with shared.progress_bar("Weighing") as progress:
        result = experts(control=controls, priors=given, progress=progress, **options)
    shared.deliver(result, as_json, report, save)
    if csv:
        write_csv(csv, result.to_dataframe())
