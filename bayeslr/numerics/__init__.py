"""Numerical methods that know nothing of sources or items."""
