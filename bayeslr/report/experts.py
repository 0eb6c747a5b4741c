"""The reports of experts' results side by side, and of a sensitivity analysis."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from bayeslr.display import Section, warning_sections
from bayeslr.evidence.experts_result import Experts, merged_rows
from bayeslr.evidence.intervals import HOW_TO_READ
from bayeslr.evidence.result import Comparison
from bayeslr.report import comparison, style
from bayeslr.report.evidence_plots import plot_experts, plot_sensitivity
from bayeslr.report.page import Block, Panels, Plot, write_page
from bayeslr.types import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayeslr.evidence.sensitivity import Sensitivity


def _checks_section(results: dict[str, Comparison]) -> Section:
    cells = [
        {row[0]: ", ".join(filter(None, row[1:3])) for row in result.checks.table().rows}
        for result in results.values()
    ]
    labels = dict.fromkeys(label for column in cells for label in column)
    rows = [(label, *(column.get(label, "does not apply") for column in cells)) for label in labels]
    return Section(
        "Checks, with their p-values",
        rows,
        ("check", *results),
        next(iter(results.values())).checks.table().text,
    )


def write_experts(result: Experts, path: PathLike) -> None:
    first = result[0, result.controls[0]]
    blocks: list[Block] = [result.case_section()]
    details: list[Block] = []
    for control, row in result.results.items():
        caption = "Each expert's Bayes factor and intervals. An arrow marks an end at zero or infinity."
        plot = Plot(partial(plot_experts, result, control=control), caption, (7.2, 1.1 + 0.45 * len(row)))
        blocks += [*result.control_sections(control), plot]
        compared = {name: one for name, one in row.items() if isinstance(one, Comparison)}
        if compared:
            details += [Section(f"Details for {control}")] * (len(result.controls) > 1)
            details += [*comparison.data_blocks(next(iter(compared.values()))), _checks_section(compared)]
    reading = [comparison.reading_section(first.verbal), Section(text=[HOW_TO_READ])]
    for one in result.results[result.controls[0]].values():
        details += comparison.prior_blocks(one.prior, one.problem) if isinstance(one, Comparison) else []
    records = [comparison.reproduction_of(one) for *_, one in result.cells()]
    record = Section(records[0].title, merged_rows(record.rows for record in records))
    write_page(
        path, "Experts compared", [*blocks, *warning_sections(result.warnings), *reading, *details, record]
    )


def _each_part(result: Sensitivity, figure: Figure) -> None:
    parts = result.array["part"].values.tolist()
    grid = figure.add_gridspec(-(-len(parts) // 3), 3)
    for place, part in enumerate(parts):
        ax = plot_sensitivity(result, figure.add_subplot(grid[place]), part=part)
        ax.set(xlabel="strength", ylabel="" if place % 3 else "log10 LR")
        ax.set_title(style.literal(part), fontsize="medium")
        if legend := ax.get_legend():
            legend.remove()


def write_sensitivity(result: Sensitivity, path: PathLike) -> None:
    base, (values, *intervals) = result.base, result.table_sections()
    caption = (
        "The Bayes factor (points), Theorem 3's 95% interval (shaded) and the equal-tailed one (dashed)."
    )
    blocks: list[Block] = [
        base.case_section(),
        base.result_section(),
        *warning_sections(result.warnings),
        values,
        Plot(partial(plot_sensitivity, result), "One part changes at a time, and keeps its centre."),
        *intervals,
        Panels(partial(_each_part, result), caption, (7.6, 2.4 * -(-result.array.sizes["part"] // 3))),
        comparison.reading_section(base.verbal),
    ]
    if isinstance(base, Comparison):
        blocks += [base.checks.table(), *comparison.prior_blocks(base.prior, base.problem)]
    factors = ", ".join(f"{factor:g}" for factor in result.array["factor"].values)
    write_page(path, "Sensitivity to the prior", [*blocks, comparison.reproduction_of(base, factors=factors)])
