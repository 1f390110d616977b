from itertools import combinations, pairwise

import numpy as np
import pytest

from ratings.analytics import sampling
from ratings.analytics.projection import build_map, store_map_axes
from ratings.engine.analysis import projection
from ratings.engine.data.dataset import RatingTriples
from ratings.models import MapAxes, Person, Rating
from tests.support.clubs import CAR_NAMES, create_club, get_coordinates

pytestmark = pytest.mark.usefixtures("empty_site")


def compute_distances(rows):
    return [np.linalg.norm(np.subtract(*pair)) for pair in combinations(rows, 2)]


def test_projection_of_two_cars_preserves_distances(create_ratings):
    for name, kia_score, fiat_score in ("Ann", 0, 0), ("Bob", 3, 4), ("Cy", 3, 0):
        create_ratings(name, Kia=kia_score, Fiat=fiat_score)
    assert compute_distances(get_coordinates().values()) == pytest.approx([5, 3, 4], abs=1e-5)
    assert build_map().explained_variance_ratio == pytest.approx(1)


@pytest.mark.parametrize(("density", "min_correlation"), [(1, 0.95), (0.7, 0.85)])
def test_projection_distance_correlates_with_rating_distance(density, min_correlation):
    tables = create_club(60, density), get_coordinates().values()
    assert np.corrcoef(*map(compute_distances, tables))[0, 1] > min_correlation


def test_captions_describe_generosity_and_taste_axes():
    scores = create_club(60)
    # The orientation follows the previous map of this process, so find it from the coordinates.
    x, y = scores.mean(axis=1) @ np.array(list(get_coordinates().values()))
    slopes = {"right": x, "left": -x, "top": y, "bottom": -y}
    strict, first, second, generous = map(build_map().captions.get, sorted(slopes, key=slopes.get))
    assert (generous.is_generosity, generous.is_higher) == (True, True)
    assert (strict.is_generosity, strict.is_higher) == (True, False)
    assert not first.is_generosity
    names = {frozenset(car.name for car in caption.cars) for caption in (first, second)}
    assert names == {frozenset(CAR_NAMES[:3]), frozenset(CAR_NAMES[3:])}


def test_new_rating_does_not_flip_an_axis():
    create_club(12)
    rng, before = np.random.default_rng(1), np.array(list(get_coordinates().values()))
    for rating in rng.choice(list(Rating.objects.all()), 40):
        rating.score = min(max(rating.score + int(rng.choice([-1, 1])), 0), 5)
        rating.save()
        after = np.array(list(get_coordinates().values()))
        assert ((before * after).sum(axis=0) > 0).all()
        before = after


@pytest.mark.parametrize("is_stored", [False, True])
def test_hiding_two_people_does_not_flip_an_axis(is_stored):
    create_club(9, density=0.5)
    for hidden_names in combinations(get_coordinates(), 2):
        Person.objects.update(hidden=False)
        before = get_coordinates()
        if is_stored:
            store_map_axes()
        Person.objects.filter(name__in=hidden_names).update(hidden=True)
        after = get_coordinates()
        for axis in 0, 1:
            assert (
                np.cov([(before[name][axis], after[name][axis]) for name in after], rowvar=False)[
                    0, 1
                ]
                > 0
            )


def test_axes_keep_their_direction_when_their_variances_change_order(create_ratings):
    for name, kia_score, fiat_score in ("A", 0, 2), ("B", 4, 2), ("C", 2, 0.5), ("D", 2, 3.5):
        create_ratings(name, Kia=kia_score, Fiat=fiat_score)
    before = get_coordinates()["B"]
    create_ratings("D", Fiat=5)
    assert before @ np.array(get_coordinates()["B"]) == pytest.approx(4)


def test_axes_stored_by_another_process_orient_the_map():
    create_club(12)
    store_map_axes()
    before, row = get_coordinates(), MapAxes.objects.get()
    stored = projection.PcaProjection(*map(np.array, row.loadings))
    row.loadings = [array.tolist() for array in stored._replace(axes=stored.axes * [1, -1])]
    row.save()
    assert get_coordinates() == {name: (x, -y) for name, (x, y) in before.items()}


def test_unchanged_axes_are_not_stored_again(django_assert_num_queries):
    create_club(12)
    store_map_axes()
    with django_assert_num_queries(2):
        store_map_axes()
    Person.objects.all().delete()
    store_map_axes()
    assert MapAxes.objects.get().loadings == []


def test_people_disconnected_from_the_largest_group_are_omitted(create_ratings):
    create_club(5, density=0.5)
    for name, scores in {"A": {"Tatra": 5}, "B": {"Tatra": 1}, "C": {"Zil": 2}}.items():
        create_ratings(name, **scores)
    taste_map = build_map()
    assert [person.name for person in taste_map.omitted_people] == ["A", "B", "C"]
    assert len(taste_map.points) == 5
    create_ratings("B", Kia=3)
    assert [person.name for person in build_map().omitted_people] == ["C"]


def test_projection_uses_only_the_most_rated_cars():
    car_count = projection.MAX_PROJECTED_CAR_COUNT
    person_ids = np.array([1] * car_count + [2] * (car_count + 1) + [3])
    car_ids = np.array([*range(car_count), *range(car_count + 1), car_count + 1])
    ratings = RatingTriples(person_ids, car_ids, (car_ids * person_ids % 500).astype(np.int16))
    fitted, _ratio = projection.fit_projection(ratings)
    assert fitted.car_ids.tolist() == list(range(car_count))
    assert projection.project_people(fitted, ratings)[0].tolist() == [1, 2]


def test_new_id_changes_at_most_one_member_of_the_sample():
    samples = [set(sampling.sample_stable_ids(np.arange(1, count))) for count in range(240, 1000)]
    assert all(len(after - before) <= 1 for before, after in pairwise(samples))
    assert len(samples[-1]) == sampling.SAMPLE_SIZE
    assert 450 < np.mean(list(samples[-1])) < 550


def test_person_outside_the_sample_does_not_move_anyone(monkeypatch, create_ratings):
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 20)
    create_club(100)
    coordinates = get_coordinates()
    person = Person.objects.exclude(name__in=coordinates).first()
    assert len(coordinates) == 20
    assert get_coordinates(person.pk).items() > coordinates.items()
    create_ratings(person.name, Kia=0.01)
    assert get_coordinates() == coordinates
