import numpy as np
import pytest

from ratings.engine import Recommender
from ratings.engine.evaluation.metrics import compute_neighbour_recall
from ratings.engine.evaluation.runner import evaluate_holdout
from ratings.engine.evaluation.splitting import HoldoutSplit, split_holdout
from tests.support.rating_tables import generate_table, to_named_rows, to_triples

NAN = np.nan


def test_split_holds_out_seeded_fifth():
    ratings = to_triples(generate_table(0, 10, 10, 1))
    train, test = map(to_named_rows, split_holdout(ratings, 7))
    assert len(test) == 20
    assert sorted(train + test) == sorted(to_named_rows(ratings))
    assert test == to_named_rows(split_holdout(ratings, 7).test)
    assert test != to_named_rows(split_holdout(ratings, 8).test)


def test_baseline_metrics_have_known_values():
    train = np.array([[4, NAN, NAN], [2, 1, NAN], [NAN, 3, NAN]])
    test = np.array([[NAN, 5, 2.5], [NAN, NAN, 4], [3, NAN, NAN]])
    report = evaluate_holdout(HoldoutSplit(to_triples(train), to_triples(test)), 0).report
    # The errors are 3, 0, 1.5 and 0. Of two favourites, the one that nobody rated is missed.
    assert report.errors["car_average"] == pytest.approx((np.sqrt(11.25 / 4), 4.5 / 4, 0.5))
    assert report.lists["most_rated"] == (0.5, 0)
    # Only the second person shares a car with the first and the third: the errors are 4 and 1.
    assert report.errors["weighted_mean"] == pytest.approx((np.sqrt(19.25 / 4), 6.5 / 4, 0.5))
    # 5 against 1 and 3; 3 against 4 and 2.
    assert report.neighbour_errors["anyone"] == pytest.approx((np.sqrt(22 / 4), 4))
    assert report.z_score is None


@pytest.mark.parametrize("measure", ["match", "euclidean", "pearson"])
def test_neighbours_come_from_training_set_and_are_scored_on_test_set(measure):
    split = split_holdout(to_triples(generate_table(1, 30, 12, 0.7)), 0)
    train, test = (np.transpose(ratings).tolist() for ratings in split)
    scores = {(person, car): score for person, car, score in train}
    # Sorted, so that ties go to the lower id here too.
    club = Recommender(sorted((*pair, score / 100) for pair, score in scores.items()))
    differences = [
        (scores[neighbour.name, car] - score) / 100
        for person, car, score in test
        for neighbour in club.similar(person, measure, 10)
        if (neighbour.name, car) in scores
    ]
    assert evaluate_holdout(split, 0).report.neighbour_errors[measure] == pytest.approx(
        (np.sqrt(np.square(differences).mean()), len(differences))
    )


def test_model_beats_baselines_on_latent_factor_data():
    report = evaluate_holdout(
        split_holdout(to_triples(generate_table(2, 300, 100, 0.3)), 0), 0
    ).report
    lists, most_rated = report.lists["recommendations"], report.lists["most_rated"]
    assert report.errors["recommendations"].rmse < 0.65 * report.errors["car_average"].rmse
    assert lists.hit_rate > 1.5 * most_rated.hit_rate
    assert lists.disliked < most_rated.disliked / 2
    assert 0.77 <= report.interval_coverage <= 0.84
    assert report.z_score > 2


def test_test_scores_do_not_affect_predictions():
    train, test = split_holdout(to_triples(generate_table(3, 20, 10, 0.8)), 0)
    inverted = test._replace(scores=500 - test.scores)
    first, second = (evaluate_holdout(HoldoutSplit(train, part), 0) for part in (test, inverted))
    assert first.predictions.tolist() == second.predictions.tolist()


def test_neighbour_recall_is_complete_for_separate_groups_of_six():
    table = np.repeat([0.0, 2.5, 5], 6)[:, None] * np.ones(40)
    recall = compute_neighbour_recall(to_triples(table), 0)
    # Pearson is undefined for constant raters.
    assert recall == pytest.approx({"match": 1, "euclidean": 1, "pearson": 0, "anyone": 5 / 17})


def test_neighbour_recall_of_match_exceeds_euclidean():
    recall = compute_neighbour_recall(to_triples(generate_table(0, 60, 12, 0.97)), 0)
    assert 1 > recall["match"] > recall["euclidean"] > recall["anyone"]


@pytest.mark.parametrize("shape", [(14, 10, 1), (100, 5, 1), (100, 30, 0.5)])
def test_neighbour_recall_needs_enough_nearly_complete_rows(shape):
    assert compute_neighbour_recall(to_triples(generate_table(0, *shape)), 0) == {}
