from .synthetic import GLASS as GLASS
from .synthetic import SyntheticCase as SyntheticCase
from .synthetic import synthetic_glass as synthetic_glass
