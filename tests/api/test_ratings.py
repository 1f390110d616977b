import random
from decimal import Decimal

import pytest

from ratings.models import Car, ClearedRating, Person, Rating
from tests.support.api import get_error

pytestmark = pytest.mark.django_db


def post_batch(api, *rows):
    ratings = [dict(zip(("person", "car", "score"), row, strict=True)) for row in rows]
    return api.send_json("post", "/api/ratings", ratings=ratings)


def test_write_is_idempotent_and_visible_to_next_read(api, rating_url, get_person):
    similar_url = f"/api/people/{get_person('Вячеслав').pk}/similar"
    for _ in range(2):
        assert api.send_json("put", rating_url, score=4.3).json()["score"] == 4.3
        assert api.get(similar_url).json()[0]["euclidean"] == 1
    for _ in range(2):
        assert api.delete(rating_url).status_code == 204
        assert api.get(similar_url).json()[0]["shared"] == 5
    assert Rating.objects.count() == 29


@pytest.mark.parametrize("score", [5.01, -1, 4.333, "4", None, True])
def test_invalid_score_is_named(api, rating_url, score):
    assert get_error(api.send_json("put", rating_url, score=score)) == (422, "score")


def test_random_batches_equal_dict_updates(api, empty_site):
    generator, expected = random.Random(1), {}
    for _ in range(6):
        rows = [
            (f"ext:{generator.randrange(20)}", f"ext:{generator.randrange(20)}", score)
            for score in generator.choices(
                [None, *(n / 100 for n in range(501))], [200] + [1] * 501, k=300
            )
        ]
        assert post_batch(api, *rows).status_code == 200
        expected |= {(person[4:], car[4:]): score for person, car, score in rows}
        stored = Rating.objects.values_list("person__external_id", "car__external_id", "score")
        assert {(person, car): float(score) for person, car, score in stored} == {
            pair: score for pair, score in expected.items() if score is not None
        }
    assert not Rating.objects.filter(set_on_site=False).exists()
    cleared = set(ClearedRating.objects.values_list("person", "car"))
    assert cleared
    assert cleared.isdisjoint(Rating.objects.values_list("person", "car"))


def test_batch_keeps_note_of_member(api, get_person):
    Rating.objects.update(note="Quiet", set_by_member=True)
    rating = get_person("Петр").ratings.first()
    assert post_batch(api, (rating.person_id, rating.car_id, 0)).json() == {
        "stored": 1,
        "cleared": 0,
    }
    rating.refresh_from_db()
    assert (rating.score, rating.note, rating.set_by_member) == (Decimal(0), "Quiet", True)


def test_batch_names_new_records_after_their_ids(api):
    external_ids = ["aB3x", "Ab3X", "AB3X", "aB3x (2)", "Петр", " ", "a\tb"]
    post_batch(api, *((f"ext:{value}", "ext:bmw", 3) for value in external_ids))
    stored = dict(Person.objects.values_list("external_id", "name"))
    expected = ["aB3x", "Ab3X (3)", "AB3X (4)", "aB3x (2)", "Петр (2)", "?", "a b"]
    assert [stored[value] for value in external_ids] == expected
    assert Car.objects.get(external_id="bmw").name == "bmw (2)"


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((1, 999, 3), (404, "car")),
        ((10**30, 1, 3), (404, "person")),
        ((1, 1, 6), (422, "score")),
        ((True, 1, 3), (422, "person")),
        ((1, "ext:\ud800", 3), (422, "car")),
        ((1, "Audi", 3), (422, "car")),
    ],
)
def test_batch_with_invalid_row_stores_nothing(api, row, expected):
    response = post_batch(api, ("ext:ann", "ext:kia", 4), row)
    assert get_error(response) == expected
    assert (Person.objects.count(), Car.objects.count(), Rating.objects.count()) == (5, 6, 30)


def test_batch_size_limit(api):
    rows = [
        (f"ext:{index // 100}{'x' * 150}", f"ext:{index % 100}", 2.5) for index in range(10_001)
    ]
    assert get_error(post_batch(api, *rows)) == (422, "ratings")
    assert post_batch(api, *rows[1:]).json() == {"stored": 10_000, "cleared": 0}
    assert Rating.objects.count() == 10_030
