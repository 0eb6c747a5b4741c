"""Judging a method on pairs whose truth is known: all pairs, metrics, calibration and bounds."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
