"""A `cached_property` that takes no lock.

Python 3.11's has one lock for all instances of a class. A thread that holds it and waits for the pool, whose threads
want it for other instances, waits for ever.
"""

import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
