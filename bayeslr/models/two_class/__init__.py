"""Two normal classes with normal-inverse-Wishart priors: the Bayesian form of QDA."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
