"""`bayeslr study`."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click
from click.core import ParameterSource

from bayeslr.cli import shared
from bayeslr.cli.reading import ITEM_HELP, reading_options

_INTERRUPTED = 130
_FOLDER = "The folder for the results. The same command resumes from it."
_COMMON = (
    shared.problem_option,
    shared.model_option(plug_in=False),
    click.option("--replicates", type=int, metavar="N", help="The simulations of each cell."),
    click.option("--sizes", metavar="N,N", help="The sample sizes to try."),
    click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Local worker processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler, not a local cluster."),
    shared.seed_option,
    shared.json_option,
    shared.report_option,
)
_STUDY = (
    click.option(
        "-o", "--output", required=True, type=click.Path(file_okay=False), metavar="DIR", help=_FOLDER
    ),
    click.option(
        "--settings",
        type=shared.INPUT_FILE,
        metavar="FILE.toml",
        help="Your own parameters, data and priors. Options take precedence.",
    ),
    *_COMMON,
)
_scenarios_option = click.option(
    "--scenarios", metavar="A,B", help="Some of normal, small_control, clustered."
)
_level_option = click.option("--level", type=float, default=0.95, help="The intervals' probability.")


def _options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda built, option: option(built), reversed(options), command)


def _run(name: str, as_json: bool, report: str | None, **options: Any) -> None:
    from bayeslr import study

    # An option left at its default must not override the settings file.
    context = click.get_current_context()
    given = {
        key: value
        for key, value in options.items()
        if context.get_parameter_source(key) != ParameterSource.DEFAULT
    }
    try:
        with shared.progress_bar("Replicates") as progress:
            result = getattr(study, name)(progress=progress, **given)
    except KeyboardInterrupt:
        kept = " Finished work is kept: run the same command to resume." * bool(options["output"])
        click.echo(f"Interrupted.{kept}", err=True)
        context.exit(_INTERRUPTED)
    shared.deliver(result, as_json, report)


@click.group("study")
def command() -> None:
    """Check the theory by simulation, on this machine or a Dask cluster.

    With no settings, a study runs on an invented population like float glass, with a worker for each core.
    """


@command.command()
@_options(*_STUDY, shared.prior_option, _scenarios_option)
def consistency(**options: Any) -> None:
    """Does the Bayes factor approach the true LR, and how fast?"""
    _run("consistency", **options)


@command.command()
@_options(*_STUDY, shared.prior_option, _scenarios_option, _level_option)
def coverage(**options: Any) -> None:
    """From what sample size can each interval be trusted?"""
    _run("coverage", **options)


@command.command()
@_options(*_STUDY, _level_option)
@click.option("--prior", "priors", type=shared.INPUT_FILE, multiple=True, help="An expert's prior; give two.")
@click.option("--grow", metavar="A,B", help="What to add: some of sources, replicates, control, both.")
@click.option("--factor", type=float, default=2.0, help="Bayes factors agree within this factor.")
@click.option("--probability", type=float, default=0.9, help="The chance of agreement to reach.")
def agreement(**options: Any) -> None:
    """How much more data do two experts need to agree?"""
    _run("agreement", **options)


@command.command(epilog=ITEM_HELP)
@click.argument("background", type=shared.INPUT_FILE)
@click.argument("control")
@click.argument("recovered")
@_options(reading_options, shared.prior_option, *_COMMON)
@click.option("-o", "--output", type=click.Path(file_okay=False), metavar="DIR", help=_FOLDER)
def asymptotics(**options: Any) -> None:
    """Do the large-sample results hold for one real case?"""
    _run("asymptotics", **options)
