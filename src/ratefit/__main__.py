"""`python -m ratefit`."""

from ratefit.cli import main

if __name__ == "__main__":
    main()
