"""Generated ratings. A table is people × cars, in points, with NaN for no rating."""

from decimal import Decimal

import numpy as np

from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import RatingMatrix
from ratings.engine.gaussian_process.hyperparameters import DEFAULT_HYPERPARAMETERS
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import NO_TAGS, GaussianProcessPrior
from ratings.models import Car, Person, Rating


def generate_table(seed, person_count, car_count, density):
    """Return scores from two latent factors, a bias for each person and car, and noise."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(person_count, 2)) @ rng.normal(0, 0.7, (2, car_count))
    table += rng.normal(3, 0.6, car_count) + rng.normal(0, 0.4, (person_count, 1))
    table = rng.normal(table, 0.4).clip(0, 5).round(2)
    return np.where(rng.random(table.shape) < density, table, np.nan)


def to_triples(table):
    people, cars = np.nonzero(~np.isnan(table))
    return RatingTriples(people, cars, (table[people, cars] * 100).round().astype(np.int16))


def to_named_rows(ratings):
    rows = np.transpose(ratings).tolist()
    return [(f"P{person}", f"C{car}", score / 100) for person, car, score in rows]


def to_tag_matrix(mask):
    """`mask` is tags × cars."""
    tags, cars = np.nonzero(mask)
    return RatingMatrix.from_coo(tags, cars, 0 * tags)


def build_posterior(table, is_hidden=False, tags=None, hyperparameters=DEFAULT_HYPERPARAMETERS):
    """Return the posterior of person 0, who is left out of the prior if `is_hidden`."""
    ratings = to_triples(table)
    matrix = RatingMatrix.from_coo(*ratings.select_rows(ratings.people >= is_hidden))
    tag_matrix = NO_TAGS if tags is None else to_tag_matrix(tags)
    prior = GaussianProcessPrior.build(matrix, tag_matrix, hyperparameters)
    return GaussianProcessPosterior(prior, *next(ratings.iter_by_person(np.array([0]))))


def store_table(table):
    """Store `table` as people P0, P1, … and cars C0, C1, …, and return the two lists."""
    people = [Person.objects.create(name=f"P{index}") for index in range(table.shape[0])]
    cars = [Car.objects.create(name=f"C{index}") for index in range(table.shape[1])]
    Rating.objects.bulk_create(
        Rating(person=people[person], car=cars[car], score=Decimal(score) / 100)
        for person, car, score in np.transpose(to_triples(table)).tolist()
    )
    return people, cars


def create_two_clusters(create_ratings):
    """Store six who like sports cars and six who like vans. Return "Me", who likes sports cars."""
    for index in range(6):
        create_ratings(
            f"Racer {index}", Alfa=5, Lotus=4.5, Transit=1, Vito=0.5, Porsche=4.5, Ducato=1
        )
        create_ratings(
            f"Hauler {index}", Alfa=1, Lotus=0.5, Transit=5, Vito=4.5, Porsche=1, Ducato=5
        )
    return create_ratings("Me", Alfa=5, Lotus=4.5, Transit=1, Vito=0.5)
