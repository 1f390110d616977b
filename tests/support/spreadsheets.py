"""The spreadsheet cases, and views of what an import stored."""

import json
import re
import shlex
from pathlib import Path

from django.db import connection

from ratings.models import Car, Person, Rating
from ratings.spreadsheets import ImportOptions, read_ratings

CASE_DIRECTORY = Path(__file__).parents[1] / "spreadsheets" / "cases"
CASES = json.loads((CASE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
# Of the cases that allow either a result or a question, these get the question.
QUESTIONED_FILES = {
    "car-named-custom.csv",
    "cars-header-german.csv",
    "cars-make-and-series.csv",
    "cars-two-prices.csv",
    "extra-column-on-scale.csv",
    "headerless-order.tsv",
    "legend-below.csv",
    "list-four-columns.csv",
    "mac-roman.csv",
    "markup-xls.xls",
    "person-named-ip.csv",
    "stale-average.csv",
    "summary-all.csv",
}


def is_rejected_case(case):
    has_result = "ratings" in case or "cars" in case
    return "refusal_mentions" in case and (not has_result or case["file"] in QUESTIONED_FILES)


def get_stored_ratings():
    rows = Rating.objects.values_list("person__name", "car__name", "score")
    return {(person, car, float(score)) for person, car, score in rows}


def dump_tables():
    return [list(model.objects.order_by("pk").values()) for model in (Person, Car, Rating)]


def read_scores(path, **options):
    """Return {(person, car): hundredths}, without the database."""
    ratings = read_ratings(path, ImportOptions(**options))
    rows = zip(ratings.person_indices, ratings.car_indices, ratings.scores, strict=True)
    return {
        (ratings.person_names[person], ratings.car_names[car]): score for person, car, score in rows
    }


def extract_suggested_arguments(error):
    """Return the proposed roles and each question's first answer, as pasted from the message."""
    lines = re.findall(r"(?m)^  (--column .+)$", str(error))
    lines += re.findall(r"(?m)^  \S.*\n    .*?: (--.+)$", str(error))
    return shlex.split(" ".join(lines))


def run_before_statement(fragment, action):
    """Return a context that calls `action` once, before the first SQL containing `fragment`."""
    pending = [action]

    def intercept_statement(execute, sql, *arguments):
        if fragment in sql and pending:
            pending.pop()()
        return execute(sql, *arguments)

    return connection.execute_wrapper(intercept_statement)
