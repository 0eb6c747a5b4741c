"""The error raised for bad input."""


class InputError(ValueError):
    """Input that bayeslr cannot use. The message names the cause; the commands exit with status 2."""
