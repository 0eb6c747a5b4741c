"""The normal-inverse-Wishart two-level model."""
