"""`bayeslr fire`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.errors import InputError

Decorator = Callable[[Any], Any]

DEMO_NOTE = "The library and the samples are synthetic: invented spectra, worthless for casework."
_METHOD = click.Choice(["qda", "lda", "kernel"], case_sensitive=False)
_DISTRIBUTION_HELP = "A population of debris: A to F, or a file of classes and shares."


def _together(*options: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


_output_options = _together(shared.json_option, shared.report_option)
_table_options = _together(
    click.option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt."),
)
_library_options = _together(
    click.argument("library", type=shared.INPUT_FILE),
    click.option("--mz", type=int, nargs=2, metavar="FROM TO", help="Use this range of m/z only."),
    click.option("--mixtures", default=10_000, help="Simulated samples in one data set."),
    click.option("--max-substrates", default=5, help="The most substrates in one mixture."),
    click.option(
        "--liquid-fraction",
        default=(0.01, 1.0),
        nargs=2,
        metavar="FROM TO",
        help="The liquid's share: uniform.",
    ),
    click.option(
        "--substrate-concentration", default=1.0, help="The substrates' shares: Dirichlet with this."
    ),
    click.option("--noise", default=0.1, help="The largest relative noise on an ion."),
    click.option("--noise-sd", type=float, help="Its SD before clipping; else a third of --noise."),
    click.option("--variance", default=0.9, help="The share of the variance that PCA keeps."),
    click.option("--folds", default=10, help="Folds of cross-validation."),
    click.option("--repeats", default=10, help="Repeats of cross-validation."),
    click.option("--workers", type=int, help="Threads; else one for each core."),
    _table_options,
    shared.seed_option,
)


def _arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Turn the options of `_library_options` into the arguments of `train` and `validate`."""
    from dataclasses import fields

    from bayeslr.fire.library import read_library
    from bayeslr.fire.settings import Settings

    settings = Settings(**{field.name: options.pop(field.name) for field in fields(Settings)})
    reading = {name: options.pop(name) for name in ("mz", "sheet", "decimal")}
    return options | {"library": read_library(options["library"], **reading), "settings": settings}


def _refuse_overwriting(inputs: list[str], *outputs: str | None) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for output in filter(None, outputs):
        if Path(output).resolve() in taken:
            raise InputError(f"{output} is another file of this command, and would be overwritten.")
        taken.add(Path(output).resolve())


@click.group("fire")
def command() -> None:
    """Weigh the evidence for an ignitable liquid in fire debris."""


@command.command()
@click.option(
    "-o", "--output", type=shared.OUTPUT_FILE, required=True, metavar="MODEL", help="The file to write."
)
@click.option("--distribution", default="A", metavar="A-F|FILE", help=_DISTRIBUTION_HELP)
@click.option("--method", type=_METHOD, default="qda", help="What gives the raw likelihood ratio.")
@click.option("--bootstrap", default=200, help="Reweightings of the library, for the interval.")
@_library_options
@_output_options
def train(output: str, as_json: bool, report: str | None, **options: Any) -> None:
    """Train a model on debris mixed from a library.

    LIBRARY has the columns record, product and class (AR, GAS, ISO, MISC, NP, NA, OXY, PD or SUB), and one
    for each m/z.
    """
    from bayeslr.fire import training

    _refuse_overwriting([options["library"]], output, report)
    arguments = _arguments(options)
    with shared.progress_bar("Training") as progress:
        model = training.train(**arguments, progress=progress)
    model.save(output)
    shared.deliver(model, as_json, report)


@command.command()
@click.argument("model", type=shared.INPUT_FILE)
@click.argument("samples", metavar="SAMPLE...", type=shared.INPUT_FILE, nargs=-1, required=True)
@click.option(
    "--minutes", type=float, nargs=2, metavar="FROM TO", help="Sum only these scans, to cut out the solvent."
)
@shared.verbal_option
@_table_options
@_output_options
def score(model: str, samples: tuple[str, ...], as_json: bool, report: str | None, **options: Any) -> None:
    """Give each sample's likelihood ratio.

    A SAMPLE is a GC-MS run (ANDI .cdf, or .mzML) or a table of spectra: long, with the columns mz and
    intensity, or wide, with a row for each sample and a column for each m/z.
    """
    from bayeslr.fire.model import FireModel

    _refuse_overwriting([model, *samples], report)
    shared.deliver(FireModel.load(model).score(*samples, **options), as_json, report)


@command.command()
@click.option(
    "--distribution",
    "distributions",
    multiple=True,
    metavar="A-F|FILE",
    help=f"{_DISTRIBUTION_HELP} May be repeated; else A to F.",
)
@click.option(
    "--method", "methods", type=_METHOD, multiple=True, default=("qda", "lda"), help="May be repeated."
)
@click.option(
    "--scheme",
    "schemes",
    type=click.Choice(["held-out", "paper"], case_sensitive=False),
    multiple=True,
    default=("held-out", "paper"),
    help="Hold whole products out, or split the mixtures as the paper does.",
)
@_library_options
@_output_options
def validate(distributions: tuple[str, ...], as_json: bool, report: str | None, **options: Any) -> None:
    """Cross-validate on a library, within and across distributions."""
    from bayeslr.fire import cross_validation

    _refuse_overwriting([options["library"]], report)
    arguments = _arguments(options)
    with shared.progress_bar("Validating") as progress:
        result = cross_validation.validate(
            **arguments, distributions=distributions or None, progress=progress
        )
    shared.deliver(result, as_json, report)


@command.command()
@click.option(
    "--save",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    help="Write synthetic-library.csv and synthetic-samples.csv in this folder.",
)
@shared.seed_option
@_output_options
def demo(folder: str | None, rng: int | None, as_json: bool, report: str | None) -> None:
    """Train on an invented library, and score invented debris."""
    from bayeslr.cli.demo import save_tables
    from bayeslr.fire import synthetic, training

    library, samples = synthetic.synthetic_library(), synthetic.synthetic_samples()
    if folder:
        tables = {"synthetic-library": library.to_frame().round(5), "synthetic-samples": samples}
        save_tables(Path(folder), tables)
    click.echo(DEMO_NOTE + "\n", err=as_json)
    model = training.train(library, repeats=3, bootstrap=40, rng=1 if rng is None else rng)
    shared.deliver(model.score(samples), as_json, report)
