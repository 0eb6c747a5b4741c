"""`bayeslr calibrate`."""

import click

from bayeslr.cli.shared import INPUT_FILE, json_option, show


# Unknown options pass as arguments, so that a negative value needs no quoting.
@click.command("calibrate", context_settings={"ignore_unknown_options": True})
@click.argument("calibrator", type=INPUT_FILE)
@click.argument("log10_lr", type=float, nargs=-1, required=True)
@json_option
def command(calibrator: str, log10_lr: tuple[float, ...], as_json: bool) -> None:
    """Apply a saved calibrator to casework values.

    CALIBRATOR is from --save-calibrator of validate or evaluate. Each LOG10_LR is a raw log10 value from the
    same model, problem, features and prior.
    """
    from bayeslr.validation.calibration import Calibrator

    show(Calibrator.load(calibrator).explain(log10_lr), as_json)
