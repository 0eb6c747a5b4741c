"""`bayeslr prior`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bayeslr.cli import shared
from bayeslr.cli.reading import reading_options

_NEEDED = {
    "mean": "The population's mean.",
    "between_sd": "The SD of sources' means.",
    "within_sd": "The SD of a source's replicates.",
}
_LISTS = _NEEDED | {
    "mean_sd": "How far off the mean may be.",
    "between_correlation": "One for all pairs, or those of features 1 and 2, 1 and 3, ..., 2 and 3, ...",
    "within_correlation": "The same, within sources.",
    "source_mean": "The specific source's mean.",
    "source_mean_sd": "How far off that may be.",
    "source_within_sd": "The SD of its replicates.",
}
_STRENGTHS = {
    "within_strength": "How many replicates --within-sd is worth; else --strength.",
    "source_strength": "How many replicates --source-within-sd is worth; else 20.",
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def numbers(text: str) -> list[float]:
    return [click.FLOAT(word) for word in text.split(",")]


def _belief_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, words in reversed((_LISTS | _STRENGTHS).items()):
        kind, metavar = (numbers, "X,Y") if name in _LISTS else (float, "N")
        command = click.option(_flag(name), type=kind, metavar=metavar, help=f"Belief: {words}")(command)
    return command


def _from_beliefs(beliefs: dict[str, Any], reading: dict[str, Any], **settings: Any) -> Any:
    from bayeslr.data.measurements import Transform
    from bayeslr.models.prior_building import prior_from_beliefs

    missing = [_flag(name) for name in ("features", *_NEEDED) if not (reading | beliefs).get(name)]
    if missing:
        raise click.UsageError(f"Give DATA and --source, or beliefs. The beliefs lack {', '.join(missing)}.")
    transform = Transform(reading["log10"], reading["ratio_to"])
    return prior_from_beliefs(
        [name.strip() for name in reading["features"].split(",")],
        **{
            name: value[0] if name in _LISTS and len(value) == 1 else value for name, value in beliefs.items()
        },
        transform=None if transform == Transform() else transform,
        **settings,
    )


@click.command("prior")
@click.argument("data", type=shared.INPUT_FILE, required=False)
@reading_options
@click.option("-o", "--output", type=shared.OUTPUT_FILE, metavar="FILE.json", help="Save the prior here.")
@click.option("--strength", type=float, default=1, metavar="N", help="How many sources the prior is worth.")
@click.option("--name", help="What results call the prior; else its file's name.")
@click.option("--show", type=shared.INPUT_FILE, metavar="FILE.json", help="Describe a saved prior.")
@_belief_options
@shared.json_option
@shared.report_option
def command(
    data: str | None,
    output: str | None,
    strength: float,
    name: str | None,
    show: str | None,
    as_json: bool,
    report: str | None,
    **reading: Any,
) -> None:
    """Make a prior from a separate data set or from beliefs, and describe it.

    \b
    bayeslr prior other.csv --source pane --strength 5 -o prior.json
    bayeslr prior --features K,Fe --mean 3,4 --between-sd 0.2 --within-sd 0.01,0.02 -o prior.json
    bayeslr prior --show prior.json
    """
    import bayeslr

    beliefs = {key: value for key in _LISTS | _STRENGTHS if (value := reading.pop(key)) is not None}
    if sum(map(bool, (data, beliefs, show))) > 1:
        raise click.UsageError("Give only one of DATA, beliefs and --show.")
    if data and not reading["source"]:
        raise click.UsageError("Missing option '--source'.")
    if data and output and Path(output).exists() and Path(output).samefile(data):
        raise click.UsageError(f"-o would overwrite the data, {data}.")
    name = name or (output and Path(output).name)
    if show:
        prior = bayeslr.Prior.load(show)
    elif data:
        from bayeslr.models.prior_building import prior_from_data

        prior = prior_from_data(data, strength=strength, name=name, **reading)
    else:
        prior = _from_beliefs(beliefs, reading, strength=strength, **({"name": name} if name else {}))
    if output:
        prior.save(output)
    shared.deliver(prior, as_json, report)


# Only a prior from data has sources.
next(parameter for parameter in command.params if parameter.name == "source").required = False
