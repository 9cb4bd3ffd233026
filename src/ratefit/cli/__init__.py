"""The `ratefit` command. Each of its commands has a file of its own, and `app.py` lists them."""

import gc
import sys

INTERRUPTED = 130  # as a shell reports Ctrl-C
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    # Start-up and exit are most of a small job, and the collector would spend them searching modules that stay alive.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        from ratefit.cli.app import run

        run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()
