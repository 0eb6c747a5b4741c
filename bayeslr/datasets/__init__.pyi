from .public import csafe_glass as csafe_glass
from .public import nfi_glass as nfi_glass
from .public import nfi_tablets as nfi_tablets
from .public import zadora_glass as zadora_glass
from .synthetic import GLASS as GLASS
from .synthetic import SyntheticCase as SyntheticCase
from .synthetic import synthetic_glass as synthetic_glass
