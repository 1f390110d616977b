"""The `recommend` and `evaluate` commands."""

import csv
import json
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command

from ratings.engine.evaluation import runner
from ratings.engine.evaluation.splitting import split_holdout
from ratings.models import Car, Person, Rating
from ratings.recommendations import predict, recommend
from ratings.services.cars import set_attributes
from tests.support.rating_tables import generate_table, to_named_rows, to_triples


@pytest.fixture
def evaluate_rows(tmp_path):
    """Runs `evaluate` on two lists of rows, without the database: (output, predictions)."""

    def run_evaluation(train, test, *options, header=("person", "car", "rating")):
        paths = {name: tmp_path / f"{name}.csv" for name in ("train", "test", "predictions")}
        for name, rows in ("train", train), ("test", test):
            with paths[name].open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header, *rows])
        output, flags = StringIO(), [f"--{name}={path}" for name, path in paths.items()]
        call_command("evaluate", *flags, *options, stdout=output)
        return " ".join(output.getvalue().split()), read_predictions(paths["predictions"])

    return run_evaluation


def read_predictions(path):
    header, *rows = csv.reader(path.read_text("utf-8").splitlines())
    assert header == ["person", "car", "predicted"]
    predictions = {(person, car): float(predicted) for person, car, predicted in rows}
    assert len(predictions) == len(rows)
    return predictions


def split_table(table):
    return [to_named_rows(ratings) for ratings in split_holdout(to_triples(table), 0)]


def test_recommend_prints_json(racer, run_command):
    def build_record(model, name, **fields):
        return {"id": model.objects.get(name=name).pk, "name": name, "external_id": None, **fields}

    result = recommend(racer)[0]
    assert json.loads(run_command("recommend", "me", "--limit", 1, "--json")) == [
        build_record(
            Car,
            "Porsche",
            predicted=result.predicted,
            low=result.low,
            high=result.high,
            parts={"average": result.average, "habit": result.habit, "taste": result.taste},
            liked=[build_record(Car, "Alfa", score=5), build_record(Car, "Lotus", score=4.5)],
            because=[build_record(Person, f"Racer {index}", score=4.5) for index in range(3)],
        )
    ]


def test_recommend_prints_table(racer, run_command):
    _header, first, _second = run_command("recommend", "Me").splitlines()
    assert first.startswith("Porsche")
    assert first.endswith(
        "Fits a liking for Alfa (5) and Lotus (4.5); "
        "good matches agree: Racer 0 (4.5), Racer 1 (4.5) and Racer 2 (4.5)."
    )


def test_recommend_with_group_prints_each_score(racer, run_command):
    header, first, *_rest = run_command("recommend", "Me", "--with", "Racer 0").splitlines()
    assert header.split() == ["Car", "Lowest", "Me", "Racer", "0"]
    assert first.split() == ["Alfa", "5", "5", "5"]


@pytest.mark.parametrize(
    ("options", "expected", "notice"),
    [
        (["--tag=fast|van"], ["Porsche", "Ducato"], ""),
        (["--tag=van|boat"], ["Ducato"], "“boat”"),
        (["--tag=fast", "--tag=van"], [], "asked for"),
        (["--min-year=2020"], ["Ducato"], "no year: 4"),
        (["--max-price=50k", "--tag=fast|van"], ["Ducato"], "no price: 1"),
    ],
)
def test_recommend_filters_cars(racer, run_command, capsys, options, expected, notice):
    set_attributes(Car.objects.get(name="Porsche"), tags=["fast"], year=2019)
    set_attributes(Car.objects.get(name="Ducato"), tags=["van"], year=2020, price=30_000)
    results = json.loads(run_command("recommend", "Me", "--json", *options))
    assert [result["name"] for result in results] == expected
    notices = capsys.readouterr().err
    assert notice in notices if notice else not notices


def test_recommend_explains_empty_list_and_unknown_name(run_command, capsys):
    assert json.loads(run_command("recommend", "Петр", "--json")) == []
    assert "nothing left" in capsys.readouterr().err
    with pytest.raises(CommandError, match="Did you mean: Петр"):
        run_command("recommend", "Петя")


def test_evaluate_prints_rmse_of_written_predictions(evaluate_rows):
    train, test = split_table(generate_table(2, 100, 40, 0.4))
    output, predictions = evaluate_rows(train, test)
    errors = [predictions[person, car] - score for person, car, score in test]
    assert f"Recommendations {np.sqrt(np.square(errors).mean()):.4f}" in output
    assert "The recommendations beat plain averages" in output
    assert "Share found" not in output


def test_evaluate_reports_loss_and_tie(evaluate_rows):
    table = np.tile(np.linspace(0, 5, 11), (20, 1))
    assert "Plain averages predict" in evaluate_rows(*split_table(table))[0]
    assert "are level" in evaluate_rows(*split_table(table * 0))[0]


def test_evaluate_prints_share_of_true_neighbours(evaluate_rows):
    output, _predictions = evaluate_rows(
        *split_table(np.repeat([0, 2.5, 5], 6)[:, None] * np.ones(40))
    )
    assert "Share found match 100% euclidean 100% pearson 0% anyone 29%" in output


def test_evaluate_samples_large_data_but_writes_every_prediction(evaluate_rows, monkeypatch):
    monkeypatch.setattr(runner, "MAX_SAMPLE_SIZE", 12)
    table = generate_table(4, 40, 40, 1)
    split = split_holdout(to_triples(table), 0)
    sampled, complete = (
        runner.evaluate_holdout(split, 0, predict_all=flag) for flag in (False, True)
    )
    assert len(set(sampled.test.people)) == 12
    assert sampled.report.neighbour_errors == complete.report.neighbour_errors
    output, predictions = evaluate_rows(*split_table(table))
    assert "sample: 12 of 40" in output
    assert len(predictions) == len(split.test.scores)


def test_evaluate_predictions_equal_those_of_the_site(evaluate_rows, empty_site, create_ratings):
    train, test = split_table(generate_table(5, 8, 8, 0.9))
    for person, car, score in train:
        create_ratings(person, **{car: score})
    _output, predictions = evaluate_rows(train, test)
    for person, car, _score in test:
        expected = predict(Person.objects.get(name=person), Car.objects.get(name=car))
        assert predictions[person, car] == pytest.approx(expected.predicted, abs=1e-5)


def test_evaluate_predicts_unknown_names_and_escapes_formulas(evaluate_rows):
    train = [("Ann", "Kia", 10), ("Bob", "Kia", 10), ("Bob", "Fiat", 0), ("Cy", "Fiat", 0)]
    test = [("ANN", "fiat", 2), ("=Dee()", "Kia", 8), ("Bob", "007", 6), ("Eve", "007", 6)]
    options = "--out-of=10", "--person=a", "--car=b", "--rating=c"
    output, predicted = evaluate_rows(train, test, *options, header="abc")
    assert set(predicted) == {("ANN", "fiat"), ("'=Dee()", "Kia"), ("Bob", "007"), ("Eve", "007")}
    assert predicted["ANN", "fiat"] < predicted["Eve", "007"] == 2.5 < predicted["'=Dee()", "Kia"]
    assert "50%" in output


def test_evaluate_reads_tags_and_writes_ranges_and_lists(tmp_path):
    files = {
        "train": "person,car,rating\nAnn,Kia,5\nAnn,Fiat,1\nBob,Kia,5\nBob,Fiat,0\nBob,Lada,2",
        "test": "person,car,rating\nAnn,Volvo,5\nAnn,Seat,1",
        "cars": "car,tags\nKia,estate\nvolvo,estate\nFiat,small\nSeat,small\nOpel,van",
        "predictions": "",
        "lists": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    call_command("evaluate", "--ranges", *(f"--{name}={tmp_path / name}" for name in files))
    header, *rows = csv.reader((tmp_path / "predictions").read_text().splitlines())
    assert (header, len(rows)) == (["person", "car", "predicted", "low", "high"], 2)
    assert all(float(low) < float(mean) < float(high) for _, _, mean, low, high in rows)
    header, first, *rest = (tmp_path / "lists").read_text().split()
    assert (header, first) == ("person,rank,car", "Ann,1,Volvo")
    assert {row.rpartition(",")[-1] for row in rest} == {"Lada", "Seat"}


def test_evaluate_does_not_train_on_rating_in_both_files(evaluate_rows, capsys):
    train, test = [("Ann", "Kia", 5), ("Bob", "Fiat", 1)], [("Bob", "Kia", 3)]
    assert evaluate_rows(train + test, test) == evaluate_rows(train, test)
    assert "because the test file has them: 1" in capsys.readouterr().err


def test_evaluate_names_invalid_file(evaluate_rows):
    with pytest.raises(CommandError, match=r"test\.csv: "):
        evaluate_rows([("Ann", "Kia", 5)], [("Bob", "Kia", 9)])


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--train=a.csv"], "incomplete_split"),
        (["--train=a.csv", "--test=b.csv", "--predictions=./b.csv"], "same_path"),
        (["--predictions=a.csv", "--lists=a.csv"], "same_path"),
        ([], "too_few_ratings"),
    ],
)
def test_evaluate_rejects_invalid_input(empty_site, arguments, code):
    with pytest.raises(CommandError) as caught:
        call_command("evaluate", *arguments)
    assert caught.value.__cause__.code == code


def test_evaluate_rejects_negative_seed():
    with pytest.raises(CommandError, match="--seed"):
        call_command("evaluate", "--seed=-1")


def test_evaluate_uses_site_ratings_without_changing_them(run_command, tmp_path):
    Person.objects.filter(name="Петр").update(hidden=True)
    output = run_command("evaluate", "--predictions", tmp_path / "predicted.csv")
    assert output.startswith("Known ratings: 20. Hidden ratings: 4.")
    assert "Too few people to tell" in output
    assert output == run_command("evaluate") != run_command("evaluate", "--seed", 1)
    pairs = Rating.objects.filter(person__hidden=False).values_list("person__name", "car__name")
    assert len(read_predictions(tmp_path / "predicted.csv").keys() & set(pairs)) == 4
    assert Rating.objects.count() == 30
