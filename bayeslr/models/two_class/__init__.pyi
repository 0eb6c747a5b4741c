from .conjugate import NormalInverseWishart as NormalInverseWishart
from .likelihood import TwoClassLikelihood as TwoClassLikelihood
from .model import TwoClassModel as TwoClassModel
from .prior import TwoClassPrior as TwoClassPrior
