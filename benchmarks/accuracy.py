"""Prediction error and list quality on held-out ratings, against peers on the same splits."""

import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import surprise

from benchmarks import harness, shapes
from ratings import spreadsheets
from ratings.engine import Recommender
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import RatingMatrix, find_indices
from ratings.engine.evaluation.metrics import ListQuality, compute_list_quality
from ratings.engine.evaluation.runner import evaluate_holdout
from ratings.engine.evaluation.splitting import HoldoutSplit, split_holdout
from ratings.engine.gaussian_process.fitting import fit_prior
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.ranking.top_n import find_candidates, recommend_top_n, select_top_n
from ratings.exceptions import UserError
from ratings.management.base import parse_positive_int
from ratings.spreadsheets.evaluation_data import NameIndex, read_tags

GENERATED_SHAPE = shapes.Shape(people=2_000, cars=400, each=20)
COMPLETE_SHAPE = shapes.Shape(people=300, cars=60, each=60, skew=0)
# A small file gets more splits, up to this many ratings in all.
TOTAL_RATING_COUNT, MAX_SPLIT_COUNT = 300_000, 20
# Surprise's kNN and EASE allocate several square matrices of this size.
MAX_DENSE_SIZE = 12_000
EASE_PENALTY = 300
RANDOM_TAG_COUNT = 20
# The true gain is measured on random clubs that keep GAIN_DENSITY of a complete table.
GAIN_TRIAL_COUNT, GAIN_CLUB_SIZE, GAIN_DENSITY = 100, 40, 0.3


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="ratings for `accuracy`; generated if omitted")
    add("--cars", type=Path, metavar="FILE", help="their cars' tags")
    add("--people", type=parse_positive_int, metavar="N", help="sample N people for each split")
    add("--splits", type=parse_positive_int, default=0, help="default: by the file's size")
    add("--against", type=Path, metavar="DIRECTORY", help="another checkout of carsite, set up")
    add("--no-surprise", action="store_true", help="skip the slowest peers")
    spreadsheets.add_reading_arguments(parser)


def main(options: Namespace) -> None:
    ratings, cars = _load_ratings(options)
    count = options.splits or min(-(-TOTAL_RATING_COUNT // len(ratings.scores)), MAX_SPLIT_COUNT)
    splits = [
        split_holdout(_sample_club(ratings, options.people, seed), seed) for seed in range(count)
    ]
    name = options.file.parent.name if options.file else "generated data"
    title = f"{name}{f', {options.people} people' if options.people else ''}, {count} splits"

    def evaluate_splits(**arguments):
        return [
            evaluate_holdout(split, seed, list_all=True, **arguments).report
            for seed, split in enumerate(splits)
        ]

    def get_rmse(reports, method="recommendations"):
        return np.mean([report.errors[method].rmse for report in reports])

    def iter_errors():
        yield "carsite", get_rmse(reports)
        if options.cars:
            yield (
                "carsite, with tags",
                get_rmse(evaluate_splits(tags=read_tags(options.cars, cars))),
            )
            tags = _generate_tags(np.unique(ratings.cars))
            yield "carsite, with random tags", get_rmse(evaluate_splits(tags=tags))
        if options.against:
            errors = [_evaluate_checkout(options.against, split) for split in splits]
            yield "The other checkout", np.mean(errors)
        yield "Euclidean-weighted mean", get_rmse(reports, "weighted_mean")
        yield "The car's average", get_rmse(reports, "car_average")
        for peer, algorithm in ({} if options.no_surprise else _build_peers(ratings)).items():
            yield peer, np.mean([_evaluate_surprise(algorithm, split) for split in splits])

    reports = evaluate_splits()
    rows = (
        (method, f"{rmse:.4f}", f"{rmse / get_rmse(reports) - 1:+.2%}")
        for method, rmse in iter_errors()
    )
    harness.print_table(f"Error on {title}", ["Method", "RMSE", "Against carsite"], rows)
    coverage = np.mean([report.interval_coverage for report in reports])
    print(f"\nTest ratings inside their range: {coverage:.1%}.")
    print(f"Recommendations that cite a good match: {_measure_citation_rate(splits[0].train):.1%}.")

    lists = {
        "carsite": [report.lists["recommendations"] for report in reports],
        "The most rated": [report.lists["most_rated"] for report in reports],
    }
    if len(np.unique(ratings.cars)) <= MAX_DENSE_SIZE:
        lists["EASE"] = [_evaluate_ease(split) for split in splits]
    rows = (
        (method, *(f"{rate:.1%}" for rate in np.nanmean(np.array(qualities, float), axis=0)))
        for method, qualities in lists.items()
    )
    harness.print_table(f"Top tens on {title}", ["Method", "Hit rate", "Disliked"], rows)

    if recalls := [report.neighbour_recall for report in reports if report.neighbour_recall]:
        rows = (
            (measure, f"{recall:.1%}") for measure, recall in pd.DataFrame(recalls).mean().items()
        )
        harness.print_table(f"True neighbours on {title}", ["Measure", "Share found"], rows)
    _print_true_gain(ratings if options.file else _generate_ratings(COMPLETE_SHAPE), name)
    if not options.no_surprise:
        _print_notebook_speed(splits[0], name)


def _load_ratings(options: Namespace) -> tuple[RatingTriples, NameIndex]:
    if not options.file:
        return _generate_ratings(GENERATED_SHAPE), NameIndex()
    table = spreadsheets.read_ratings(
        options.file, spreadsheets.ImportOptions.from_mapping(vars(options))
    )
    ratings = RatingTriples(
        table.person_indices.astype(int), table.car_indices.astype(int), table.scores
    )
    return ratings, NameIndex(enumerate(table.car_names))


def _generate_ratings(shape: shapes.Shape) -> RatingTriples:
    people, cars, scores = shapes.generate(shape)
    return RatingTriples(people, cars, (scores * 100).round().astype(np.int16))


def _sample_club(ratings: RatingTriples, size: int | None, seed: int) -> RatingTriples:
    person_ids = np.random.default_rng(seed).permutation(np.unique(ratings.people))[:size]
    return ratings.select_rows(np.isin(ratings.people, person_ids))


def _generate_tags(car_ids: np.ndarray) -> RatingMatrix:
    mask = np.random.default_rng(0).random((RANDOM_TAG_COUNT, len(car_ids))) < 0.1
    tags, indices = np.nonzero(mask)
    return RatingMatrix.from_coo(tags, car_ids[indices], np.zeros_like(tags))


def _iter_posteriors(train: RatingTriples, max_count: int | None = None):
    prior = fit_prior(RatingMatrix.from_coo(*train))
    for row in train.iter_by_person(prior.matrix.person_ids[:max_count]):
        yield GaussianProcessPosterior(prior, *row)


def _measure_citation_rate(train: RatingTriples) -> float:
    lists = (recommend_top_n(posterior, 10) for posterior in _iter_posteriors(train, 1000))
    return np.mean([bool(prediction.because) for top_n in lists for prediction in top_n])


def _print_true_gain(ratings: RatingTriples, name: str) -> None:
    """Print by how much the listed cars beat a random unrated one, if the table is complete.

    Cars are kept with Zipf probabilities in a random order, so that some are far better known.
    """
    table = (
        _to_frame(ratings).pivot(index="people", columns="cars", values="scores").dropna().values
    )
    if len(table) < GAIN_CLUB_SIZE:
        return
    rng, car_count = np.random.default_rng(0), table.shape[1]
    limit, gains = min(10, car_count // 5), []
    for _ in range(GAIN_TRIAL_COUNT):
        club = rng.permutation(table)[:GAIN_CLUB_SIZE]
        keys = rng.exponential(size=club.shape) * (rng.permutation(car_count) + 1)
        is_train = keys.argsort().argsort() < GAIN_DENSITY * car_count
        train = RatingTriples(
            *np.nonzero(is_train), (club[is_train] * 100).round().astype(np.int16)
        )
        for posterior in _iter_posteriors(train):
            car_ids = posterior.prior.car_ids[find_candidates(posterior.prior, None)]
            car_ids, scores = np.setdiff1d(car_ids, posterior.car_ids), club[posterior.person_id]
            predicted = posterior.predict(find_indices(posterior.prior.car_ids, car_ids))
            lists = {
                "carsite: the walk within the candidate pool": select_top_n(posterior, limit),
                "The walk over all candidates": select_top_n(posterior, limit, pool_fraction=1),
                "By prediction alone": car_ids[np.argsort(-predicted)[:limit]],
            }
            unrated_mean = scores[~is_train[posterior.person_id]].mean()
            gains.append(
                {method: scores[ids].mean() - unrated_mean for method, ids in lists.items()}
            )
    harness.print_table(
        f"True gain of the top {limit} on {name}: {GAIN_CLUB_SIZE} × {car_count}, "
        f"{GAIN_DENSITY:.0%} known, {GAIN_TRIAL_COUNT} clubs",
        ["Selection", "Points"],
        ((method, f"{gain:+.3f}") for method, gain in pd.DataFrame(gains).mean().items()),
    )


def _print_notebook_speed(split: HoldoutSplit, name: str) -> None:
    """Time fitting and predicting, from DataFrames, for `Recommender` and Surprise's `SVDpp`."""
    train, test = (_to_frame(part).set_axis(["person", "car", "score"], axis=1) for part in split)

    def evaluate_recommender(_split):
        predicted = Recommender(train).predict_ratings(test)
        return np.sqrt(((test.score - predicted) ** 2).mean())

    def measure_method(method, evaluate):
        errors = []
        seconds = harness.measure_seconds(lambda: errors.append(evaluate(split)))
        return method, f"{seconds:.2f}", f"{errors[0]:.4f}"

    svdpp = surprise.SVDpp(random_state=0, cache_ratings=True)
    rows = [
        measure_method("`Recommender.predict_ratings`", evaluate_recommender),
        measure_method("Surprise SVDpp", partial(_evaluate_surprise, svdpp)),
    ]
    harness.print_table(f"Fit and predict on {name}", ["Method", "Seconds", "RMSE"], rows)


def _evaluate_ease(split: HoldoutSplit) -> ListQuality:
    """Steck's linear autoencoder (2019). It uses only which cars were rated, and only ranks."""
    train, test = split
    person_ids, (car_ids, columns) = (
        np.unique(test.people),
        np.unique(train.cars, return_inverse=True),
    )
    rated = np.zeros((max(train.people.max(), person_ids.max()) + 1, len(car_ids)), np.float32)
    rated[train.people, columns] = 1
    inverse = np.linalg.inv(rated.T @ rated + EASE_PENALTY * np.eye(len(car_ids), dtype=np.float32))
    queries = rated[person_ids]
    scores = np.where(queries, -np.inf, queries @ (inverse / -inverse.diagonal()))
    return compute_list_quality(
        (car_ids[np.argsort(-row)[:10]] for row in scores), test, person_ids
    )


def _evaluate_checkout(checkout: Path, split: HoldoutSplit) -> float:
    with tempfile.TemporaryDirectory() as directory:
        paths = {name: Path(directory, f"{name}.csv") for name in (*split._fields, "predictions")}
        for name, ratings in split._asdict().items():
            _to_frame(ratings).to_csv(paths[name], header=["person", "car", "rating"], index=False)
        command = [checkout / ".venv/bin/python", checkout / "manage.py", "evaluate"]
        command += [f"--{name}={path}" for name, path in paths.items()]
        environment = {"CARSITE_DATA_DIR": directory}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        merged = pd.read_csv(paths["test"]).merge(pd.read_csv(paths["predictions"]))
    assert len(merged) == len(split.test.scores)
    return float(((merged.predicted - merged.rating) ** 2).mean() ** 0.5)


def _to_frame(ratings: RatingTriples) -> pd.DataFrame:
    return pd.DataFrame(ratings._asdict()).assign(scores=ratings.scores / 100)


def _build_peers(ratings: RatingTriples) -> dict[str, surprise.AlgoBase]:
    peers = {
        f"Surprise KNNBaseline, {mode}": surprise.KNNBaseline(
            sim_options={"name": "pearson_baseline", "user_based": mode == "user"}, verbose=False
        )
        for mode, ids in {"user": ratings.people, "item": ratings.cars}.items()
        if len(np.unique(ids)) <= MAX_DENSE_SIZE
    }
    return peers | {
        "Surprise SVD": surprise.SVD(random_state=0),
        "Surprise SVDpp": surprise.SVDpp(random_state=0, cache_ratings=True),
    }


def _evaluate_surprise(algorithm: surprise.AlgoBase, split: HoldoutSplit) -> float:
    train, test = map(_to_frame, split)
    reader = surprise.Reader(rating_scale=(train.scores.min(), train.scores.max()))
    algorithm.fit(surprise.Dataset.load_from_df(train, reader).build_full_trainset())
    return surprise.accuracy.rmse(algorithm.test(test.itertuples(index=False)), False)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    try:
        main(parser.parse_args())
    except (UserError, OSError) as error:
        parser.exit(1, f"{error}\n")
