"""The list of commands, and what happens around each of them."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from ratefit.cli.console import BAD_INPUT, show, show_caution, show_error
from ratefit.cli.reading import ReadingCommand
from ratefit.errors import RatefitError, RatefitWarning

# Each command's module, and whether it takes the reader's options.
_COMMANDS = {
    "init": ("study", True),
    "run": ("study", False),
    "fit": ("fit", True),
    "predict": ("predict", True),
    "describe": ("describe", True),
    "example": ("example", False),
}


def application(asked: str = "") -> typer.Typer:
    """With only the command `asked` for, if it is one, since importing the others would be much of a small job."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_ratefit)
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module, reads = _COMMANDS[name]
        app.command(cls=ReadingCommand if reads else None)(getattr(import_module(f"ratefit.cli.{module}"), name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"ratefit {version('ratefit')}")
        raise typer.Exit


def _ratefit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Regression for actuaries: R's formulas and R's numbers, fast.

    \b
      ratefit example motor -o motor.csv
      ratefit describe motor.csv
      ratefit init motor.csv
      ratefit run study.toml
      ratefit fit motor.csv "claims ~ region" --family poisson --exposure exposure --save model.json
      ratefit predict model.json motor.csv -o priced.csv
    """


def run(arguments: list[str]) -> None:
    """Ends in SystemExit. Typer itself makes a closed pipe quiet."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    with warnings.catch_warnings():
        warnings.simplefilter("always", RatefitWarning)
        warnings.showwarning = show_caution
        try:
            application(*arguments[:1])(arguments, prog_name="ratefit")
        except RatefitError as error:
            show_error(str(error))
            sys.exit(BAD_INPUT)
