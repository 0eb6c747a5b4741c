"""Bayes factors and credible intervals for forensic likelihood ratios."""

import lazy_loader

__version__ = "0.4.1"

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
