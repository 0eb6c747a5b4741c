"""What a user may set in a study, by keyword or in a TOML file."""

import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from bayeslr.data import limits
from bayeslr.errors import InputError
from bayeslr.evidence.lr_posterior import DRAWS, PRECISION
from bayeslr.types import PathLike, Problem

MAX_SIZE = 10_000_000
MAX_SIZES = 100
MAX_ROWS_EACH = 1000
MAX_SETTINGS_BYTES = 5_000_000
_ROBUST = {"precision": 0.1, "draws": 1024}


def _listed(value: Any) -> Any:
    """Let a list be given as text with commas, or as its only member."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",")]
    return [value] if isinstance(value, int) else value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


type Choice[Word] = Annotated[Word, BeforeValidator(_lowered)]
type Several[Word] = Annotated[
    tuple[Word, ...],
    BeforeValidator(_listed),
    Field(min_length=1, max_length=MAX_SIZES),
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]
Sizes = Annotated[
    Several[Annotated[int, Field(ge=1, le=MAX_SIZE)]], AfterValidator(lambda sizes: tuple(sorted(sizes)))
]
RowCount = Annotated[int, Field(ge=1, le=MAX_ROWS_EACH)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Matrix = list[list[FiniteFloat]]


class PopulationSettings(BaseModel):
    """True parameters. A covariance may be given as a matrix, or as SDs of uncorrelated features."""

    model_config = ConfigDict(extra="forbid", frozen=True, from_attributes=True)

    mean: Annotated[list[FiniteFloat], Field(min_length=1, max_length=limits.MAX_FEATURES)]
    features: Several[str] | None = None
    between: Matrix | None = None
    within: Matrix | None = None
    between_sd: list[Annotated[FiniteFloat, Field(gt=0)]] | None = None
    within_sd: list[Annotated[FiniteFloat, Field(gt=0)]] | None = None
    source_mean: list[FiniteFloat] | None = None
    source_within: Matrix | None = None


class Settings(BaseModel):
    """What all studies share. `bayeslr.study` describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    # Each model's defaults for settings that are left out.
    DEFAULTS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    problem: Choice[Problem] = "common"
    model: Choice[Literal["normal", "robust"]] = "normal"
    replicates: Annotated[int, Field(ge=1, le=1_000_000)]
    sizes: Sizes | None = None
    seed: Annotated[int, Field(ge=0)] | None = None
    precision: Annotated[FiniteFloat, Field(gt=0)] = PRECISION
    draws: Annotated[int, Field(ge=256, le=limits.MAX_DRAWS)] = DRAWS

    background: Any = None
    control: Any = None
    recovered: Any = None
    source: Any = None
    features: Any = None
    fragment: str | None = None
    ratio_to: str | None = None
    log10: bool = False
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {**cls.DEFAULTS.get(_lowered(str(given.get("model"))), cls.DEFAULTS["normal"]), **given}

    @classmethod
    def gather(cls, path: PathLike | None, keywords: Mapping[str, Any]) -> Self:
        """Check a file's settings together with keywords, which take precedence unless they are None."""
        stated = {name: value for name, value in keywords.items() if value is not None}
        try:
            return cls.model_validate((read_settings(path) if path else {}) | stated)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            place = f"{path}: " if path and first["loc"][0] not in stated else ""
            if first["type"] == "extra_forbidden":
                known = (cls if len(first["loc"]) == 1 else PopulationSettings).model_fields
                message = f"{name} is no setting of this study. The choices are: {', '.join(known)}."
            elif first["type"] == "missing":
                message = f"the setting {name} is missing."
            else:
                message = f"the setting {name} is wrong. {first['msg']}; got {reprlib.repr(first['input'])}."
            raise InputError(place + message) from error


class SimulatedSettings(Settings):
    """For studies that can make up their own data."""

    sizes: Sizes
    population: PopulationSettings | None = None
    source_rows: RowCount | None = None
    control_rows: RowCount = 5
    recovered_rows: RowCount = 3
    item_seed: Annotated[int, Field(ge=0)] = 0


class GrowthSettings(SimulatedSettings):
    """For studies in which the background grows under known parameters."""

    prior: Any = None
    scenarios: Several[Choice[Literal["normal", "small_control", "clustered"]]] | None = None


class ConsistencySettings(GrowthSettings):
    DEFAULTS = {
        "normal": {"replicates": 200, "sizes": (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)},
        "robust": {"replicates": 5, "sizes": (10, 30, 300), **_ROBUST},
    }


class CoverageSettings(GrowthSettings):
    DEFAULTS = {
        "normal": {"replicates": 200, "sizes": (10, 30, 100, 300, 1000, 10_000, 100_000)},
        "robust": {"replicates": 10, "sizes": (10, 100), **_ROBUST},
    }

    level: Probability = 0.95


class AgreementSettings(SimulatedSettings):
    DEFAULTS = {
        "normal": {
            "replicates": 100,
            "sizes": (3, 10, 20, 50, 100, 200, 500, 1000, 3000, 10_000),
            "draws": 2048,
        },
        "robust": {"replicates": 10, "sizes": (10, 30, 100), **_ROBUST},
    }

    priors: Annotated[list[Any], Field(min_length=1, max_length=2)] | None = None
    grow: Several[Choice[Literal["sources", "replicates", "control", "both"]]] | None = None
    factor: Annotated[FiniteFloat, Field(gt=1)] = 2.0
    probability: Probability = 0.9
    level: Probability = 0.95
    sources: Annotated[int, Field(ge=1, le=100_000)] = 14


class AsymptoticsSettings(Settings):
    DEFAULTS = {"normal": {"replicates": 20}, "robust": {"replicates": 3, **_ROBUST}}

    prior: Any = None


def _beside(folder: Path, name: Any, *, item: bool = False) -> Any:
    """Find a file relative to the settings file. An item may be a source's name, or `FILE@SOURCE`."""
    if not isinstance(name, str):
        return name
    in_a_file = any((folder / part).is_file() for part in (name, name.rpartition("@")[0]))
    return str(folder / name) if in_a_file or not item else name


def read_settings(path: PathLike) -> dict[str, Any]:
    """Read a TOML file's settings, as keywords."""
    try:
        limits.check(Path(path).stat().st_size, MAX_SETTINGS_BYTES, "bytes", name=str(path))
        content = _with_plain_keys(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: it cannot be read as a TOML file in UTF-8: {error}.") from error
    folder = Path(path).parent
    for name in sorted(content.keys() & {"background", "control", "recovered", "source"}):
        if not isinstance(content[name], str):
            raise InputError(f"{path}: the setting {name} must be a name in quotes; got {content[name]!r}.")
    for name in content.keys() & {"background", "control", "recovered", "prior"}:
        content[name] = _beside(folder, content[name], item=name in ("control", "recovered"))
    if isinstance(content.get("priors"), list):
        content["priors"] = [_beside(folder, name) for name in content["priors"]]
    return content


def _with_plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Accept the command's spelling of a name, in any letter case."""
    return {
        name.lower().replace("-", "_"): _with_plain_keys(value) if isinstance(value, dict) else value
        for name, value in table.items()
    }
