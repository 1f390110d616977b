"""The stable sample of people on which the map, and a large site's records, are based."""

import numpy as np

from ratings import snapshot
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import IdArray
from ratings.snapshot import Snapshot

# More points than this make a map unreadable.
SAMPLE_SIZE = 250
# 2⁶⁴ over the golden ratio: Knuth's multiplicative hash, which spreads consecutive ids evenly.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def fetch_sampled_ratings(state: Snapshot) -> RatingTriples:
    return snapshot.fetch_rating_triples(sample_stable_ids(state.matrix.rater_ids).tolist())


def sample_stable_ids(ids: IdArray) -> IdArray:
    """Return up to `SAMPLE_SIZE` of `ids`. Adding or removing an id changes at most one of them."""
    if len(ids) <= SAMPLE_SIZE:
        return ids
    hashes = ids.astype(np.uint64) * HASH_MULTIPLIER
    return np.sort(ids[np.argpartition(hashes, SAMPLE_SIZE)[:SAMPLE_SIZE]])
