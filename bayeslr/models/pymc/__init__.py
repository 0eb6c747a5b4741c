"""Any PyMC model as a likelihood. PyMC gives the densities and their gradients, and bayeslr samples them."""
