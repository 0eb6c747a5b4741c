"""A mixture model with heavy tails at every level, for data that are not normal."""
