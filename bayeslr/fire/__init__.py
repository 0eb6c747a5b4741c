"""Likelihood ratios for an ignitable liquid in fire debris, from total ion spectra."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
