from . import datasets as datasets
from . import fire as fire
from . import report as report
from . import simulation as simulation
from . import validation as validation
from .data.picking import Pick as Pick
from .errors import InputError as InputError
from .evidence.compare import compare as compare
from .evidence.experts import experts as experts
from .evidence.fit import fit as fit
from .evidence.result import Comparison as Comparison
from .evidence.result import Evidence as Evidence
from .evidence.sensitivity import sensitivity as sensitivity
from .evidence.stored import load_result as load_result
from .evidence.verbal import VerbalScale as VerbalScale
from .evidence.weigh import weigh as weigh
from .models.prior import Prior as Prior
from .models.two_class import TwoClassModel as TwoClassModel
from .models.two_class import TwoClassPrior as TwoClassPrior
from .validation.all_pairs import rank as rank
from .validation.all_pairs import validate as validate
from .validation.metrics import evaluate as evaluate

__version__: str
