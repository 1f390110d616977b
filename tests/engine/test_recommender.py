import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ratings import recommendations, similarity
from ratings.engine import Recommender
from tests.support.rating_tables import generate_table, store_table, to_named_rows, to_triples
from tests.support.sites import REPOSITORY_ROOT

TABLE = generate_table(0, 20, 12, 0.6)
# Person P0 has rated every car, so that cars are numbered in the table's order.
TABLE[0] = np.nan_to_num(TABLE[0], nan=3)
ROWS = to_named_rows(to_triples(TABLE))
FRAME = pd.DataFrame(TABLE).add_prefix("C").rename("P{}".format)


@pytest.fixture(scope="module")
def club():
    return Recommender(ROWS)


def test_documented_examples_print_documented_output_without_django():
    manual = (REPOSITORY_ROOT / "docs" / "python.md").read_text()
    code, expected = (
        "".join(re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL))
        for language in ("python", "text")
    )
    code += "import sys; assert 'django' not in sys.modules"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, text=True)
    assert list(map(str.rstrip, output.splitlines())) == expected.splitlines()


def test_results_equal_those_of_the_site(empty_site, club, run_command):
    people, cars = store_table(TABLE)
    recommendations.refit_hyperparameters()
    assert [
        (other.name, other.match, other.pearson) for other in club.similar("P3", "pearson")
    ] == [
        (other.person.name, other.likeness.match, other.likeness.pearson)
        for other in similarity.most_similar(people[3], "pearson")
    ]
    assert [(item.car, item.predicted, list(item.because)) for item in club.recommend("P3")] == [
        (item.car.name, pytest.approx(item.predicted), [other.item.name for other in item.because])
        for item in recommendations.recommend(people[3])
    ]
    expected = recommendations.explain_prediction(people[0], cars[0]).prediction
    assert club.predict("P0", "C0").predicted == pytest.approx(expected.predicted)
    rmse = club.evaluate_holdout(seed=3).errors["recommendations"].rmse
    assert f"Recommendations {rmse:.4f}" in " ".join(run_command("evaluate", "--seed=3").split())


def test_missing_scores_repeated_pairs_and_tags():
    rows = [("Ann", "Kia", 1), ("Ann", "Kia", 4.555), ("Bob", "Kia", 4.56), ("Cy", "Kia", np.nan)]
    club = Recommender(rows, tags={"Kia": ["estate"], "Volvo": "estate"})
    assert [(other.name, other.euclidean) for other in club.similar("Ann")] == [("Bob", 1)]
    assert club.similar("Cy") == []
    assert [prediction.car for prediction in club.recommend("Ann")] == ["Volvo"]


@pytest.mark.parametrize(
    ("columns", "selection"),
    [
        (["userId", "movieId", "rating"], ["userId", "movieId", "rating", "timestamp", "title"]),
        (["User Name", "item_id", "Score"], ["timestamp", "Score", "item_id", "User Name"]),
        (["a", "b", "rating"], ["a", "b", "rating"]),
        (["a", "b", "c"], ["a", "b", "c"]),
    ],
)
def test_dataframe_columns_are_recognised(club, columns, selection):
    frame = pd.DataFrame(ROWS, columns=columns).assign(timestamp=964982703, title="Heat")
    assert Recommender(frame[selection]).recommend("P3") == club.recommend("P3")


@pytest.mark.parametrize(
    "frame",
    [FRAME[["C0", "C1", "C2"]], FRAME, FRAME[["C0", "C1"]].reset_index(names="name")],
    ids=["three cars", "twelve cars", "names and two cars"],
)
def test_ambiguous_dataframe_error_names_from_table(frame):
    with pytest.raises(ValueError, match="from_table"):
        Recommender(frame)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.reset_index().set_axis(range(5, 25)),
        FRAME.astype("Float64"),
    ],
)
def test_from_table_reads_people_by_cars(club, frame):
    assert Recommender.from_table(frame).recommend("P3") == club.recommend("P3")


def test_from_table_reads_numeric_user_id_column_as_people():
    frame = pd.DataFrame({"userId": [4, 5], "Kia": [3, 3]})
    (other,) = Recommender.from_table(frame).similar(4)
    assert (other.name, other.shared) == (5, 1)


def test_tags_may_be_a_series():
    club = Recommender([("Ann", "Kia", 4)], tags=pd.Series({"Kia": ["van"], "Fiat": ["van"]}))
    assert [prediction.car for prediction in club.recommend("Ann")] == ["Fiat"]


def test_predict_ratings_uses_one_blas_thread_and_restores_the_limit(club):
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    def iter_pairs():
        assert get_thread_counts() <= {1}
        yield "P3", "C1"

    with threadpool_limits(2):
        expected = get_thread_counts()
        assert len(club.predict_ratings(iter_pairs())) == 1
        assert get_thread_counts() == expected


def test_out_of_scales_input_and_output(club):
    doubled = Recommender.from_table(FRAME * 2, out_of=10)
    assert doubled.similar("P3") == club.similar("P3")
    for actual, expected in zip(doubled.recommend("P3"), club.recommend("P3"), strict=True):
        for name in "predicted", "low", "high":
            assert getattr(actual, name) == 2 * getattr(expected, name)
        assert actual.because == {name: 2 * score for name, score in expected.because.items()}
        assert actual.liked == {name: 2 * score for name, score in expected.liked.items()}
    assert doubled.predict_ratings([("P3", "C1")]) == [2 * club.predict_ratings([("P3", "C1")])[0]]
    rmse, doubled_rmse = (
        each.evaluate_holdout().errors["car_average"].rmse for each in (club, doubled)
    )
    assert doubled_rmse == pytest.approx(2 * rmse)


def test_predict_ratings_equals_predict_in_input_order(club):
    pairs = [(f"P{person}", f"C{car}") for car in range(12) for person in (7, 3, 7)]
    expected = [club.predict(*pair).predicted for pair in pairs]
    assert club.predict_ratings(iter(pairs)) == pytest.approx(expected, abs=1e-4)
    frame = pd.DataFrame(pairs, columns=["userId", "movieId"]).assign(rating=0)
    assert club.predict_ratings(frame) == club.predict_ratings(pairs)
    assert club.predict_ratings([]) == []


def test_predict_ratings_uses_bias_model_for_unknown_names():
    club = Recommender({"Ann": {"Kia": 5, "Fiat": 4}, "Bob": {"Kia": 3, "Fiat": 0}})
    pairs = [("New", "New"), ("New", "Kia"), ("New", "Fiat"), ("Ann", "New"), ("Bob", "New")]
    mean, kia, fiat, ann, bob = club.predict_ratings(pairs)
    assert mean == 3
    assert 4 > kia > mean > fiat > 2
    assert 4.5 > ann > mean > bob > 1.5


@pytest.mark.parametrize("by", ["match", "euclidean", "pearson"])
def test_similarity_matrix_equals_similar(by):
    club = Recommender([*ROWS, ("Stranger", "Zastava", 5)])
    values, names = club.compute_similarity_matrix(by)
    assert np.array_equal(values, values.T, equal_nan=True)
    assert (values.diagonal() == 1).all()
    for name, row in zip(names, values.tolist(), strict=True):
        actual = {
            other: value for other, value in zip(names, row, strict=True) if not np.isnan(value)
        }
        assert actual == {other.name: getattr(other, by) for other in club.similar(name, by)} | {
            name: 1
        }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda club: Recommender({"Ann": {"Kia": 7}}), "'Ann' gave 'Kia' 7.*out_of=5"),
        (lambda club: Recommender({"Ann": {"Kia": "good"}}), "'Ann' gave 'Kia' 'good'"),
        (lambda club: Recommender([("Ann", "Kia", 5, 2020)]), r"\(person, car, score\)"),
        (lambda club: Recommender([{"person": 1, "car": 2, "score": 3}]), "Each row must be"),
        (lambda club: Recommender(FRAME.stack()), "Each row must be"),
        (lambda club: Recommender([(np.nan, "Kia", 5)]), "missing; got nan"),
        (
            lambda club: Recommender(
                pd.DataFrame([("Ann", None, 5)], columns=["user", "item", "rating"])
            ),
            "missing; got None",
        ),
        (lambda club: club.predict_ratings(ROWS), r"\(person, car\); got"),
        (lambda club: club.predict_ratings(("P3", "C1")), r"\(person, car\); got 'P3'"),
        (lambda club: Recommender(ROWS, out_of=0), "out_of"),
        (lambda club: club.similar("P0", by="cosine"), "match, euclidean, pearson; got 'cosine'"),
        (lambda club: club.recommend("P0", limit=-1), "limit"),
        (lambda club: Recommender(ROWS[:4]).evaluate_holdout(), "5 ratings; got 4"),
        (
            lambda club: Recommender(
                (index, 0, 3) for index in range(5001)
            ).compute_similarity_matrix(),
            "5000 people; got 5001",
        ),
    ],
)
def test_invalid_argument_raises_value_error(club, call, message):
    with pytest.raises(ValueError, match=message):
        call(club)


def test_unknown_name_raises_key_error(club):
    with pytest.raises(KeyError, match="'Bob' is not in"):
        club.similar("Bob")
