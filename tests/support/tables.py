"""Rating tables for tests of the engine: `{person id: {car id: score in hundredths}}`."""

from fractions import Fraction

import numpy as np

from ratings.engine.data.matrix import RatingMatrix


def build_matrix(table):
    rows = [(person, *rating) for person, row in table.items() for rating in row.items()]
    return RatingMatrix.from_coo(*np.array(rows, np.int64).reshape(-1, 3).T)


def build_queries(matrix, table, person_ids):
    rows = [sorted(table[person].items()) for person in person_ids]
    cars, scores = np.array([rating for row in rows for rating in row], np.int64).reshape(-1, 2).T
    counts = np.array([len(row) for row in rows], np.int64)
    return matrix.build_queries(np.array(person_ids, np.int64), counts, cars, scores.astype("i2"))


def convert_to_points(table):
    return {
        person: {car: Fraction(score, 100) for car, score in row.items()}
        for person, row in table.items()
    }
