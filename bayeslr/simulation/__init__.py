"""The machinery of the simulation studies. Their public face is `bayeslr.study`."""
