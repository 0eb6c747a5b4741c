from . import datasets as datasets
from . import fire as fire
from . import report as report
from . import simulation as simulation
from . import validation as validation
from .errors import InputError as InputError
from .evidence.compare import compare as compare
from .evidence.experts import experts as experts
from .evidence.fit import fit as fit
from .evidence.sensitivity import sensitivity as sensitivity
from .evidence.weigh import weigh as weigh
from .models.prior import Prior as Prior
from .validation.all_pairs import rank as rank
from .validation.all_pairs import validate as validate
from .validation.metrics import evaluate as evaluate

__version__: str
