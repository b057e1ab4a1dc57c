"""The `accel` command. Commands import what they need when run, so that `--help` is quick."""

import gc
import warnings
from collections.abc import Sequence

import typer

from accel.cli import (
    _asm,
    _check,
    _compile,
    _config,
    _devices,
    _disasm,
    _explore,
    _export,
    _hls,
    _quantize,
    _rtl,
    _run,
    _sim,
    _soc,
    _tune,
    _verify,
)
from accel.cli._common import clean_up_when_terminated, reporting_bad_input

__all__ = ["main"]

_app = typer.Typer(
    help="Compile, simulate and verify programs for a VTA-compatible tensor accelerator.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_app.command()(_run.run)
_app.command()(_compile.compile)
_app.command()(_quantize.quantize)
_app.command()(_export.export)
_app.command()(_verify.verify)
_app.command()(_sim.sim)
_app.command()(_asm.asm)
_app.command()(_disasm.disasm)
_app.command()(_check.check)
_app.command()(_rtl.rtl)
_app.command()(_hls.hls)
_app.command()(_tune.tune)
_app.command()(_explore.explore)
_app.command()(_config.config)
_app.command()(_devices.devices)
_app.add_typer(_soc.soc, name="soc")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    # Importing Numba and onnx makes many objects and no garbage; collecting less saves a sixth.
    gc.set_threshold(100_000)
    if arguments is None:  # The process is ours.
        clean_up_when_terminated()
        warnings.formatwarning = lambda message, *where, **line: f"warning: {message}\n"
    with reporting_bad_input():
        _app(arguments, prog_name="accel")
