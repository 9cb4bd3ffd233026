"""The list of commands, and what happens around each of them."""

import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from ratefit.cli import INTERRUPTED
from ratefit.cli.console import BAD_INPUT, show_caution, show_error
from ratefit.errors import RatefitError, RatefitWarning

_MODULES = {
    "init": "study",
    "run": "study",
    "fit": "fit",
    "predict": "predict",
    "describe": "describe",
    "example": "example",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, where click's is that of the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # which click would report as a failure
            ctx.exit(INTERRUPTED)


def application(asked: str = "") -> click.Group:
    """With only the command `asked` for, if it is one, since importing the others would be much of a small job."""
    names = [asked] if asked in _MODULES else _MODULES

    @click.group(
        cls=_Commands,
        commands=[getattr(import_module(f"ratefit.cli.{_MODULES[name]}"), name) for name in names],
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    @click.version_option(package_name="ratefit", message="%(package)s %(version)s")
    def ratefit() -> None:
        """Regression for actuaries: R's formulas and R's numbers, fast.

        \b
          ratefit example motor -o motor.csv
          ratefit describe motor.csv
          ratefit init motor.csv
          ratefit run study.toml
          ratefit fit motor.csv "claims ~ region" --family poisson --exposure exposure --save model.json
          ratefit predict model.json motor.csv -o priced.csv
        """

    return ratefit


def run(arguments: list[str]) -> None:
    """Ends in SystemExit. Click itself makes a closed pipe quiet."""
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
