"""Type names and constants shared by the whole package."""

import math
import os
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type PathLike = str | os.PathLike[str]
type Seed = int | np.random.SeedSequence | np.random.Generator | None
type Problem = Literal["common", "specific"]
type Proposition = Literal["M1", "M2"]

LN10 = math.log(10)
