"""Random train/test splits."""

from typing import NamedTuple

import numpy as np

from ratings.engine.data.dataset import RatingTriples

HOLDOUT_DIVISOR = 5


class HoldoutSplit(NamedTuple):
    train: RatingTriples
    test: RatingTriples


def split_holdout(ratings: RatingTriples, seed: int) -> HoldoutSplit:
    """Put a random fifth of `ratings` in the test set."""
    count = len(ratings.scores)
    is_test = np.random.default_rng(seed).permutation(count) < count // HOLDOUT_DIVISOR
    return HoldoutSplit(ratings.select_rows(~is_test), ratings.select_rows(is_test))
