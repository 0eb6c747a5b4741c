"""`bayeslr demo`."""

from pathlib import Path
from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.errors import InputError

NOTE = "The data are synthetic: generated to resemble glass, with both items from one source."


@click.command("demo")
@click.option(
    "--save",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    help="Write the three tables in this folder.",
)
@shared.problem_option
@shared.model_option(plug_in=True)
@shared.seed_option
@shared.json_option
@shared.report_option
def command(folder: str | None, rng: int | None, as_json: bool, report: str | None, **options: Any) -> None:
    """Compare two items of generated, glass-like data."""
    from dataclasses import replace

    from bayeslr.data.reading import read_case
    from bayeslr.datasets import synthetic_glass
    from bayeslr.evidence.compare import compare

    tables = synthetic_glass()
    if folder:
        save_tables(Path(folder), tables._asdict())
    click.echo(NOTE + "\n", err=as_json)
    parts = {
        role: replace(data, origin=replace(data.origin, name="synthetic glass"))
        for role, data in vars(read_case(*tables, source="source")).items()
    }
    shared.deliver(compare(*parts.values(), rng=1 if rng is None else rng, **options), as_json, report)


def save_tables(folder: Path, tables: dict[str, Any]) -> None:
    from bayeslr.storage import write_text

    files = {
        folder / f"{role}.csv": table.to_csv(index=False, lineterminator="\n")
        for role, table in tables.items()
    }
    for path, text in files.items():
        if path.exists() and path.read_text(errors="replace") != text:
            raise InputError(f"{path} exists, and the demo overwrites nothing. Choose another folder.")
    for path, text in files.items():
        write_text(path, text)
