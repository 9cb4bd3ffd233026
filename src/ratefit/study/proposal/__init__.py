"""`ratefit init`: a first study of a file, proposed from its columns' names and values."""

from ratefit.study.proposal.starting import start_study

__all__ = ["start_study"]
