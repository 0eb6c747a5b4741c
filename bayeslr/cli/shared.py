"""Options and output that the commands have in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True)

problem_option = click.option(
    "--problem",
    type=click.Choice(["common", "specific"], case_sensitive=False),
    default="common",
    help="Do two items share some source, or is the recovered item from the control's?",
)
prior_option = click.option(
    "--prior", type=INPUT_FILE, help="A prior file; else one made from the background."
)
seed_option = click.option("--seed", "rng", type=click.IntRange(min=0), help="Makes the result repeatable.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
report_option = click.option("--report", type=OUTPUT_FILE, metavar="FILE.html", help="Write an HTML report.")
save_option = click.option("--save", type=OUTPUT_FILE, metavar="FILE.nc", help="Store the whole result.")
precision_option = click.option(
    "--precision", type=float, help="The standard error to reach in log10 BF.  [default: 0.005; robust: 0.1]"
)
verbal_option = click.option("--verbal", type=INPUT_FILE, help="A verbal scale's file; else Evett's scale.")


def draws_option(default: int | None = None) -> Callable[[Any], Any]:
    return click.option("--draws", type=int, default=default, help="The least number of posterior draws.")


def model_option(*, plug_in: bool) -> Callable[[Any], Any]:
    names = ["normal", "robust"] + ["normal-plugin", "kernel-plugin"] * plug_in
    choice = click.Choice(names, case_sensitive=False)
    return click.option("--model", type=choice, default="normal", help="The statistical model.")


class Printable(Protocol):
    @property
    def warnings(self) -> Sequence[str]: ...

    def to_dict(self) -> Mapping[str, Any]: ...

    def sections(self) -> list[Any]: ...


def show(result: Printable, as_json: bool) -> None:
    """Print the result to standard output, and its warnings to standard error."""
    from bayeslr.display import WARNINGS, Section, to_text
    from bayeslr.storage import to_json

    if as_json:
        click.echo(to_json(result.to_dict()))
    else:
        click.echo(to_text(section for section in result.sections() if section.title != WARNINGS))
    for warning in result.warnings:
        click.echo(to_text([Section(text=[f"Warning: {warning}"])]), err=True)


def deliver(result: Any, as_json: bool, report: str | None, save: str | None = None) -> None:
    """Print a result first, so that a file that cannot be written loses nothing, then write its files."""
    show(result, as_json)
    if save:
        result.save(save)
    if report:
        from bayeslr.report.writing import write_report

        write_report(result, report)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that draws a bar, with the time left, on standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
