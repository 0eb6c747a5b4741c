"""One description of a result, shown alike in a terminal, a notebook and a report."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

TEXT_WIDTH = 100
WARNINGS = "Warnings"

_HTML = """\
{% for section in sections %}<section>
{% if section.title %}<h2>{{ section.title }}</h2>{% endif %}
{% if section.rows %}<table>
{% if section.header %}<thead><tr>
{% for cell in section.header %}<th style="text-align:left">{{ cell }}</th>{% endfor %}
</tr></thead>{% endif %}
{% for row in section.rows %}<tr>
{% for cell in row %}<td style="text-align:left">{{ cell }}</td>{% endfor %}
</tr>{% endfor %}
</table>{% endif %}
{% for paragraph in section.text %}<p>{{ paragraph }}</p>{% endfor %}
</section>{% endfor %}"""


@dataclass(frozen=True)
class Section:
    """A title, a table and the paragraphs below it. Each may be empty, and all are plain text."""

    title: str = ""
    rows: Sequence[Sequence[str]] = ()
    header: Sequence[str] = ()
    text: Sequence[str] = ()


def warning_sections(warnings: Sequence[str]) -> list[Section]:
    """Give the section of warnings, if there are any. The commands send it to standard error."""
    return [Section(WARNINGS, text=warnings)] if warnings else []


def _printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def to_text(sections: Iterable[Section]) -> str:
    from rich.console import Console
    from rich.table import Table

    page = io.StringIO()
    console = Console(
        file=page, width=TEXT_WIDTH, color_system=None, markup=False, emoji=False, force_jupyter=False
    )
    for section in sections:
        if section.title:
            console.print(_printable(section.title))
        if section.rows:
            table = Table(box=None, show_header=bool(section.header), padding=(0, 0, 0, 2))
            for name in section.header or [""] * len(section.rows[0]):
                table.add_column(_printable(name), overflow="fold")
            for row in section.rows:
                table.add_row(*map(_printable, row))
            console.print(table)
        for paragraph in section.text:
            console.print(_printable(paragraph))
        console.print()
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines()).rstrip()


def to_html(sections: Iterable[Section]) -> str:
    import jinja2

    return jinja2.Template(_HTML, autoescape=True).render(sections=sections)


class Displayed(ABC):
    """Base of results that print as tables. Dataclasses that use it pass `repr=False`."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Describe the result as tables and paragraphs of plain text."""

    def __repr__(self) -> str:
        return to_text(self.sections())

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{to_html(self.sections())}</div>'


def power_of_ten(log10_value: float) -> str:
    """Write a number from its log10 to three digits, even where a float could not hold it.

    Examples
    --------
    >>> power_of_ten(0.6547), power_of_ten(-619.72)
    ('4.52', '1.91e-620')
    """
    if math.isinf(log10_value):
        return "0" if log10_value < 0 else "infinite"
    if -3 <= log10_value < 6:
        return f"{float(f'{10**log10_value:.3g}'):,g}"
    exponent = math.floor(log10_value)
    mantissa, carry = f"{10 ** (log10_value - exponent):.2e}".split("e")
    return f"{mantissa}e{exponent + int(carry)}"
