"""Type names and constants shared by the whole package."""

import math
import os
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
PathLike: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Problem: TypeAlias = Literal["common", "specific"]
Proposition: TypeAlias = Literal["M1", "M2"]

LN10 = math.log(10)
