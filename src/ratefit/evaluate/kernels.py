"""Sorting by distribution into buckets, which is several times quicker than by comparison."""

import numpy as np

from ratefit.arrays import Ints
from ratefit.compiling import kernel
from ratefit.formula.distinct import Keys

_SHORT = 32
# A stretch that the cache holds gets about a bucket for each word. A longer one gets few, to write to few places.
_CACHED_BITS, _UNCACHED_BITS = 17, 10


@kernel
def sort_words(words: Keys, rows: Ints, spare_words: Keys, spare_rows: Ints) -> None:
    """In place, and the `rows` with them. Equal words keep their order."""
    stretches = [(0, len(words))]
    while stretches:
        start, stop = stretches.pop()
        own, own_rows = words[start:stop], rows[start:stop]
        ends = _distribute(own, own_rows, spare_words, spare_rows)
        first = unsorted = 0
        for end in ends:
            if end - first > _SHORT:
                _insert(own[unsorted:first], own_rows[unsorted:first])
                stretches.append((start + first, start + end))
                unsorted = end
            first = end
        _insert(own[unsorted:first], own_rows[unsorted:first])


@kernel
def _distribute(words: Keys, rows: Ints, spare_words: Keys, spare_rows: Ints) -> Ints:
    """Into buckets of equal width, and where each of them ends. There are none if the words are all the same."""
    least = most = words[0]
    for place in range(len(words)):
        least, most = min(least, words[place]), max(most, words[place])
    if least == most:
        return np.zeros(0, np.intp)
    buckets = np.uint64(len(words) if len(words) < 1 << _CACHED_BITS else 1 << _UNCACHED_BITS)
    shift = np.uint64(0)
    while (most - least) >> shift > buckets:
        shift += np.uint64(1)
    ends = np.zeros(np.intp((most - least) >> shift) + 1, np.intp)
    for place in range(len(words)):
        ends[(words[place] - least) >> shift] += 1
        spare_words[place], spare_rows[place] = words[place], rows[place]
    total = 0
    for bucket in range(len(ends)):
        ends[bucket], total = total, total + ends[bucket]
    for place in range(len(words)):
        bucket = (spare_words[place] - least) >> shift
        target = np.uint64(ends[bucket])
        words[target], rows[target] = spare_words[place], spare_rows[place]
        ends[bucket] += 1
    return ends


@kernel
def _insert(words: Keys, rows: Ints) -> None:
    """Quick where no word is far from its place."""
    for last in range(1, len(words)):
        word, row, place = words[last], rows[last], last
        while place and words[place - 1] > word:
            words[place], rows[place] = words[place - 1], rows[place - 1]
            place -= 1
        words[place], rows[place] = word, row
