"""The `ratefit` command. Each of its commands has a file of its own, and `app.py` lists them."""

import sys

INTERRUPTED = 130  # as a shell reports Ctrl-C


def main() -> None:
    try:
        from ratefit.cli.app import run

        run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
