"""The options that say how tables become measurements."""

from collections.abc import Callable
from typing import Any

import click

ITEM_HELP = """\
\b
An item is a file, or is named by its source:
  AA            source AA of the background, which then leaves it
  AA:1-3,7      those fragments of AA with --fragment, else those of its rows
  other.csv@AA  source AA of another file
"""

_OPTIONS = (
    click.option("--source", required=True, metavar="COL", help="The column that says each row's source."),
    click.option("--features", metavar="A,B", help="The columns to use; else the prior's, or all measured."),
    click.option("--fragment", metavar="COL", help="Average the repeated shots of each fragment."),
    click.option("--ratio-to", metavar="COL", help="Divide every feature by this column."),
    click.option("--log10", is_flag=True, help="Take log10 of every feature, after any ratio."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the keywords `source` and those of `bayeslr.data.reading.ReadOptions`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
