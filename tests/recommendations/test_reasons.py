"""Every claim of the sentence and every figure of the Why page, against the dense oracle."""

import re
from collections import Counter
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from ratings.models import Car
from ratings.recommendations import predict
from ratings.recommendations.reason_text import format_reason
from ratings.services.cars import set_attributes
from tests.support import model_oracle
from tests.support.pages import get_page_text
from tests.support.rating_tables import build_posterior, generate_table, store_table

# The page picks the largest part by its printed, rounded value.
ROUNDING_TOLERANCE = 0.02
PART_CLAIMS = {
    "Others rate it above average": ("car", 1),
    "Others rate it below average": ("car", -1),
    "Its adjusted average is high": ("car", 1),
    "Its adjusted average is low": ("car", -1),
    "rates high": ("habit", 1),
    "rates low": ("habit", -1),
    "Fits a liking": ("taste", 1),
    "Personal taste lifts it": ("taste", 1),
    "Personal taste lowers it": ("taste", -1),
    "Close to the site’s average": (None, 0),
}
NUMBER = r"[+−]?\d+(?:\.\d+)?"


def fetch_why_page(client, person, car):
    return get_page_text(client.get(f"/people/{person.pk}/cars/{car.pk}/"))


def get_section(text, start, end):
    return text.partition(start)[2].partition(end)[0]


def parse_numbers(pattern, text):
    """Return the numbers that stand for each # of `pattern`, for every match."""
    return [
        [Decimal(number.replace("−", "-")) for number in match.groups()]
        for match in re.finditer(pattern.replace("#", f"({NUMBER})"), text)
    ]


def round_like(value, printed):
    return value.quantize(printed, ROUND_HALF_UP)


def check_largest_part(sentence, table, car, expected, prior):
    (claim,) = [claim for claim in PART_CLAIMS if claim in sentence]
    mean, baseline = np.nanmean(table), expected.baselines[car]
    shrinkage = prior.bias.person_shrinkage
    habit = expected.deviations.sum() / (len(expected.deviations) + shrinkage)
    parts = {
        "car": baseline - mean,
        "habit": habit,
        "taste": expected.predicted[car] - baseline - habit,
    }
    (part, sign), largest = PART_CLAIMS[claim], max(map(abs, parts.values()))
    if part:
        assert parts[part] * sign > largest - ROUNDING_TOLERANCE > 0
    else:
        assert largest < 0.05 + ROUNDING_TOLERANCE
    if claim.startswith("Others"):
        assert (np.nanmean(table[:, car]) - mean) * sign > 0
    return claim


def check_liked_cars(sentence, page, table, person, car, expected):
    rated = np.flatnonzero(np.isfinite(table[person])).tolist()
    section = get_section(page, "Own ratings that moved it", "What the closest")
    for other, score in parse_numbers(r"C# \(#\)", sentence):
        index = rated.index(int(other))
        assert float(score) == table[person, int(other)] >= np.nanmean(table[person]) - 1e-9
        assert expected.deviations[index] > 0 < expected.beta[car, index]
        assert np.isfinite(table[:, [car, int(other)]]).all(1).any(), "No rater links the two cars."
        assert f" C{other} {score} " in section
    for other, note in re.findall(r" C(\d+) (\* )?\d", section):
        assert bool(note) == (expected.beta[car, rated.index(int(other))] < 0)


def check_neighbours(sentence, page, table, person, car, expected, matches):
    scores, predicted = table[:, car], expected.predicted[car]
    closest = [other for other in matches if np.isfinite(scores[other])][:5]
    labels = [
        "agrees" if abs(gap) <= 1 else "liked it more" if gap > 0 else "liked it less"
        for gap in scores[closest] - predicted
    ]
    section = get_section(page, "What the closest", "The article")
    rows = re.findall(r"P(\d+) (only \d cars? in common )?(agrees|liked it \w+)", section)
    overlaps = (np.isfinite(table) & np.isfinite(table[person])).sum(1)
    assert [(int(other), bool(warning), label) for other, warning, label in rows] == [
        (other, overlaps[other] < 3, label) for other, label in zip(closest, labels, strict=True)
    ]

    clause, rater_count = sentence.rpartition("; ")[2], np.isfinite(scores).sum()
    label, count = Counter(labels).most_common(1)[0] if labels else (None, 0)
    has_majority = 2 * count > len(closest)
    cited = [
        (int(other), float(score), bool(warning))
        for other, score, warning in re.findall(r"P(\d+) \(([\d.]+)(, only)?", clause)
    ]
    agreeing = [other for other, text in zip(closest, labels, strict=True) if text == "agrees"]
    assert cited == [
        (other, scores[other], overlaps[other] < 3)
        for other in agreeing[:3]
        if 2 * len(agreeing) > len(closest)
    ]
    if not cited and rater_count < 3:
        claim = "rough guess"
        assert f"from {rater_count} rating" in clause
    elif has_majority:
        claim = {
            "agrees": "agree",
            "liked it more": "gave it more",
            "liked it less": "gave it less",
        }[label]
        assert clause.startswith("most") == (count < len(closest))
    else:
        claim = "are divided" if closest else "no good match"
    assert claim in clause
    return claim


def check_printed_arithmetic(page, predicted):
    ((headline,),) = parse_numbers(r"Predicted ≈ #", page)
    ((start, car_step, habit, taste, total),) = parse_numbers(
        r"site’s average # How this car is rated # \D+ # Personal taste # Prediction and range #",
        page,
    )
    assert start + car_step + habit + taste == total
    assert round_like(total, headline) == headline
    assert float(total) == pytest.approx(predicted, abs=0.0051)
    assert parse_numbers(r"its adjusted average, #", page) == [[start + car_step]]
    if effects := get_section(page, "Effect", "What the closest"):
        *rows, (footer,) = parse_numbers(r" #(?= [A-Z]| $)", effects.partition("* Given")[0])
        assert sum(effect for (effect,) in rows) == footer == habit + taste
    if products := parse_numbers(r" # × # #", page):
        assert all(
            round_like(weight * score, product) == product for weight, score, product in products
        )
        rows = [(weight, product) for weight, _score, product in products]
        rows += parse_numbers(r"other pe\w+ # #", page)
        ((numerator, denominator, mean),) = parse_numbers(r" # / # = #", page)
        assert list(map(sum, zip(*rows, strict=True))) == [denominator, numerator]
        assert round_like(numerator / denominator, mean) == mean


@pytest.mark.parametrize(
    ("seed", "person_count", "car_count", "density"),
    [(0, 8, 10, 0.4), (1, 40, 60, 0.17), (2, 25, 30, 0.6), (3, 60, 12, 0.5)],
)
def test_sentence_and_why_page_match_oracle(
    client, empty_site, seed, person_count, car_count, density
):
    table = (generate_table(seed, person_count, car_count, density) * 2).round() / 2
    people, cars = store_table(table)
    claims, rng = set(), np.random.default_rng(seed)
    pairs = rng.permutation(np.argwhere(np.isnan(table) & np.isfinite(table).any(0)))[:40]
    # The oracle numbers people by their row.
    prior = build_posterior(table).prior
    for person, car in pairs.tolist():
        expected = model_oracle.compute_posterior(table, person, prior)
        matches = model_oracle.find_good_matches(table, person)
        sentence = format_reason(predict(people[person], cars[car]), people[person].name)
        page = fetch_why_page(client, people[person], cars[car])
        assert sentence.replace(" ", "") in get_section(page, "Predicted", "Check it").replace(
            " ", ""
        )
        claims.add(check_largest_part(sentence, table, car, expected, prior))
        claims.add(check_neighbours(sentence, page, table, person, car, expected, matches))
        check_liked_cars(sentence, page, table, person, car, expected)
        check_printed_arithmetic(page, expected.predicted[car])
    assert len(claims) >= 7


def test_stern_newcomer_is_told_that_they_rate_low(create_member_client, create_ratings):
    client = create_member_client("Ann")
    create_ratings("Ann", BMW=1, Volvo=1, Ford=0)
    toyota = Car.objects.get(name="Toyota")
    for path in toyota.get_absolute_url(), "/", f"/people/{client.person.pk}/cars/{toyota.pk}/":
        assert "You rate low; " in get_page_text(client.get(path))
    page = fetch_why_page(client, client.person, toyota)
    assert "5 other ratings average 4.00" in page
    assert "Usual" not in page


def test_agreeing_matches_outside_the_closest_five_are_not_cited(empty_site, create_ratings):
    scores = {"A": 5, "B": 4, "C": 3, "D": 2}
    for index, score in enumerate([3, 2.5, 2.5, 2.5, 1.5]):
        create_ratings(f"Twin {index}", **scores, X=score)
    for index in range(25):
        create_ratings(f"Fan {index}", A=4.5, B=4.5, C=2.5, D=2.5, X=5)
    prediction = predict(create_ratings("Me", **scores), Car.objects.get(name="X"))
    assert prediction.predicted > 3.5
    assert prediction.because == []
    assert format_reason(prediction, None).endswith("good matches gave it less.")


def test_prediction_near_rounding_boundary_is_printed_with_more_digits(racer):
    prediction = replace(predict(racer, Car.objects.get(name="Porsche")), predicted=3.046)
    assert prediction.steps[-1].end == Decimal("3.046")
    assert str(replace(prediction, predicted=3.054).steps[-1].end) == "3.05"


def test_prediction_near_agreement_boundary_is_printed_with_more_digits(racer):
    prediction = predict(racer, Car.objects.get(name="Porsche"))
    neighbours = [prediction.neighbours[0]._replace(score=Decimal("4.5"))]
    prediction = replace(prediction, neighbours=neighbours)
    assert str(replace(prediction, predicted=3.497).steps[-1].end) == "3.497"
    assert str(replace(prediction, predicted=3.503).steps[-1].end) == "3.50"


def test_liked_car_without_shared_rater_or_tag_is_not_cited(empty_site, create_ratings):
    for index in range(30):
        create_ratings(f"Rater {index}", A=2, B=2, C=2, D=2 + index % 2)
    create_ratings("Fan", Rare=5)
    create_ratings("Stranger", X=5)
    person = create_ratings("Me", A=2, B=2, C=2, Rare=5, Unique=5)
    prediction = predict(person, Car.objects.get(name="X"))
    assert prediction.is_high
    assert prediction.taste > 0.03
    assert prediction.liked
    assert prediction.cited_cars == []


def test_tiny_weights_are_printed_with_four_significant_digits(client, empty_site, create_ratings):
    names = [f"Car {index}" for index in range(8)]
    create_ratings("Opposite", **dict.fromkeys(names, 0), X=4.5)
    person, car = create_ratings("Me", **dict.fromkeys(names, 5)), Car.objects.get(name="X")
    assert "0.022388 / 0.004975 = 4.50" in fetch_why_page(client, person, car)


def test_unrated_car_is_said_to_have_only_tags(racer):
    for name in "Alfa", "Lotus", "TVR":
        set_attributes(Car.objects.get_or_create(name=name)[0], tags=["fast"])
    sentence = format_reason(predict(racer, Car.objects.get(name="TVR")), None)
    assert sentence.endswith("; it has no ratings yet, only tags.")
