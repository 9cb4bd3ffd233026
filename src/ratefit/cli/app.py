"""The list of commands, and what happens around each of them."""

import io
import sys
import warnings
from typing import Annotated

import typer

from ratefit.cli import describe, example, fit, predict, study
from ratefit.cli.console import BAD_INPUT, show, show_caution, show_error
from ratefit.cli.reading import ReadingCommand
from ratefit.errors import RatefitError, RatefitWarning

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command(cls=ReadingCommand)(study.init)
app.command()(study.run)
app.command(cls=ReadingCommand)(fit.fit)
app.command(cls=ReadingCommand)(predict.predict)
app.command(cls=ReadingCommand)(describe.describe)
app.command()(example.example)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"ratefit {version('ratefit')}")
        raise typer.Exit


@app.callback()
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
            app(arguments, prog_name="ratefit")
        except RatefitError as error:
            show_error(str(error))
            sys.exit(BAD_INPUT)
