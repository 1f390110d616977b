"""Generated ratings: a few cars are popular, activity is skewed, preferences have five factors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

BLOCK = 5000
FACTORS = 5


class Shape(NamedTuple):
    people: int
    cars: int
    each: float
    # How unequal people's activity is: the sigma of a log-normal distribution.
    skew: float = 0.8


SHAPES = {
    "site": Shape(50_000, 400, 20),
    "wide": Shape(6_040, 3_706, 165),
    "large": Shape(500_000, 1_000, 20),
    "dense": Shape(25_000, 100, 70, skew=0),
    "sparse": Shape(70_000, 10_000, 1.5, skew=0.2),
    # Nothing was tuned to it: a few people rate nearly everything, and most very little.
    "uneven": Shape(18_000, 2_200, 35, skew=1.5),
    "small": Shape(200, 400, 20),
}


def generate(shape: Shape, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parallel arrays of person numbers, car numbers and scores from 0 to 5, in tenths."""
    people, cars, each, skew = shape
    rng = np.random.default_rng(seed)
    popularity = 1 / (np.arange(cars) + 10)
    activity = rng.lognormal(np.log(each) - skew**2 / 2, skew, people)
    counts = activity.round().clip(1, cars).astype(int)
    pairs = []
    for start in range(0, people, BLOCK):
        block_counts = counts[start : start + BLOCK]
        # The smallest keys are a weighted sample without replacement.
        keys = rng.exponential(size=(len(block_counts), cars)) / popularity
        cutoff = np.sort(keys)[np.arange(len(block_counts)), block_counts - 1]
        pairs.append(np.argwhere(keys <= cutoff[:, None]) + np.array([start, 0]))
    person, car = np.concatenate(pairs).T

    person_factors = rng.normal(0, 0.55, (people, FACTORS))
    car_factors = rng.normal(0, 0.55, (cars, FACTORS))
    score = 3.4 + rng.normal(0, 0.4, people)[person] + rng.normal(0, 0.5, cars)[car]
    score += (person_factors[person] * car_factors[car]).sum(axis=1) + rng.normal(
        0, 0.5, len(person)
    )
    return person, car, score.clip(0, 5).round(1)


def write_csv(shape: Shape, path: Path, seed: int = 0) -> Path:
    columns = [column.tolist() for column in generate(shape, seed)]
    with path.open("w") as file:
        file.write("person,car,rating\n")
        file.writelines(f"Person {p},Car {c},{s}\n" for p, c, s in zip(*columns, strict=True))
    return path
