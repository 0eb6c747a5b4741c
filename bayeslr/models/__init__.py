"""Likelihoods and their priors."""
