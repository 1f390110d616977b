from decimal import Decimal

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings import recommendations, similarity, snapshot
from ratings.engine.gaussian_process.hyperparameters import DEFAULT_HYPERPARAMETERS
from ratings.engine.ranking.top_n import recommend_top_n
from ratings.exceptions import UserError
from ratings.models import Car, Person, Rating
from ratings.recommendations import explain_empty_recommendations, group, predict, recommend
from ratings.recommendations.individual import build_posteriors, build_recommendations
from ratings.services.cars import set_attributes
from tests.support.rating_tables import store_table


def get_car(name):
    return Car.objects.get(name=name)


def list_car_names(results):
    return [result.car.name for result in results]


def list_scores(records):
    return [(record.item.name, record.score) for record in records]


def test_personal_taste_outweighs_average_and_neighbours_are_named(racer):
    porsche, ducato = recommend(racer)
    assert list_car_names([porsche, ducato]) == ["Porsche", "Ducato"]
    assert porsche.predicted > 3 > 2.5 > ducato.predicted
    assert list_scores(porsche.because) == [(f"Racer {index}", 4.5) for index in range(3)]
    assert list_scores(ducato.because) == [(f"Racer {index}", 1) for index in range(3)]
    assert list_scores(porsche.liked) == [("Alfa", 5), ("Lotus", 4.5)]
    assert predict(racer, ducato.car) == ducato


def test_car_rated_zero_is_not_recommended(empty_site, create_ratings):
    scores = {"Alfa": 5, "Fiat": 0, "Saab": 5, "Yugo": 0}
    person = create_ratings("Me", **scores, Lada=0)
    create_ratings("Twin", **scores, Lada=5, Kia=0)
    assert list_car_names(recommend(person)) == ["Kia"]
    assert predict(person, get_car("Lada")) is None


def test_single_top_rating_has_wide_interval_and_does_not_lead(racer, create_ratings):
    create_ratings("Stranger", Zastava=5)
    porsche, zastava, _ducato = recommend(racer)
    assert list_car_names([porsche, zastava]) == ["Porsche", "Zastava"]
    assert zastava.high - zastava.low > porsche.high - porsche.low


def test_person_without_ratings_gets_car_baselines(racer, create_ratings):
    for index in range(6):
        create_ratings(f"Hauler {index}", Volvo=5, Yugo=1)
    results = recommend(create_ratings("Newcomer"))
    assert list_car_names([results[0], results[-1]]) == ["Volvo", "Yugo"]
    for result in results:
        assert (result.neighbours, result.liked, result.habit, result.taste) == ([], [], 0, 0)


def test_unrated_car_is_recommended_by_its_tags(racer):
    tags = {"Alfa": "fast", "Lotus": "fast", "Transit": "van", "TVR": "fast", "Iveco": "van"}
    for name, tag in (tags | {"Tractor": "farm"}).items():
        set_attributes(Car.objects.get_or_create(name=name)[0], tags=[tag])
    assert list_car_names(item for item in recommend(racer) if not item.rater_count) == [
        "TVR",
        "Iveco",
    ]


def test_filter_applies_before_limit(racer, create_ratings):
    create_ratings("Racer 0", **{f"Special {index}": 5 for index in range(15)})
    set_attributes(get_car("Ducato"), price=10)
    cars = Car.objects.filter_by_attributes(max_price=10)
    assert list_car_names(recommend(racer, 1, cars)) == ["Ducato"]
    assert explain_empty_recommendations(racer, cars.filter(price=9)).code == "filtered"


def test_unavailable_car_is_in_no_recommendation_but_still_counts(racer, get_person):
    before = predict(racer, get_car("Ducato"))
    assert "Porsche" in list_car_names(recommendations.find_similar_cars(get_car("Lotus")))
    Car.objects.filter(name__in=["Porsche", "Alfa"]).update(available=False)
    assert recommend(racer) == [before]
    for results in (
        recommendations.recommend_for_visitor({}),
        recommendations.recommend_for_group([racer, get_person("Racer 0")]),
    ):
        assert sorted(list_car_names(results)) == ["Ducato", "Lotus", "Transit", "Vito"]
    assert recommendations.find_similar_cars(get_car("Lotus")) == []
    Car.objects.update(available=False)
    assert explain_empty_recommendations(racer).code == "unavailable"


def test_visitor_gets_recommendations_of_hidden_member(racer, create_ratings):
    create_ratings("Me", Zastava=4.35)
    Person.objects.filter(pk=racer.pk).update(hidden=True)
    scores = dict(racer.ratings.order_by("-car").values_list("car", "score"))
    assert recommendations.recommend_for_visitor(scores) == recommend(racer) != []


def test_rated_car_is_predicted_without_its_rating(racer):
    alfa = get_car("Alfa")
    rated = recommendations.explain_prediction(racer, alfa)
    (closest,) = similarity.most_similar(racer, limit=1)
    racer.ratings.filter(car=alfa).delete()
    unrated = recommendations.explain_prediction(racer, alfa)
    assert (rated.rating, unrated.rating) == (5, None)
    assert unrated.prediction == predict(racer, alfa)
    for name in "predicted", "low", "high", "steps", "liked", "rater_count", "rater_mean":
        assert getattr(rated.prediction, name) == getattr(unrated.prediction, name)
    assert rated.weighted_mean == unrated.weighted_mean
    assert rated.contributions == unrated.contributions
    # A match is the same on every page, so it counts the car.
    assert rated.prediction.neighbours[0].match == closest.likeness.match


def test_group_is_ranked_by_least_misery(racer, get_person, create_ratings):
    for name in "Hauler 1", "Racer 1":
        create_ratings(name, Volvo=4)
    choices = recommendations.recommend_for_group([racer, get_person("Hauler 0")])
    minimums = [choice.lowest for choice in choices]
    assert (choices[0].car.name, minimums) == ("Volvo", sorted(minimums, reverse=True))
    for choice in choices:
        for person, score, is_rated in choice.member_scores:
            prediction = predict(person, choice.car)
            assert is_rated == (prediction is None)
            expected = (
                person.ratings.get(car=choice.car).score if is_rated else prediction.predicted
            )
            assert score == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize("size", [1, 31])
def test_group_of_invalid_size_is_rejected(create_ratings, size):
    people = [create_ratings(f"Person {index}") for index in range(size)]
    with pytest.raises(UserError) as caught:
        recommendations.recommend_for_group(people * 2)
    assert caught.value.code == "group_size"


def test_group_with_too_many_ratings_is_rejected(empty_site, monkeypatch):
    people, _cars = store_table(np.full((4, 5), 3))
    monkeypatch.setattr(group, "MAX_GROUP_RATING_COUNT", 15)
    assert len(recommendations.recommend_for_group(people[:3])) == 5
    with pytest.raises(UserError) as caught:
        recommendations.recommend_for_group(people)
    assert caught.value.code == "group_rating_count"


def test_hyperparameters_are_refitted_only_after_large_changes(racer, create_ratings):
    def refit_after_adding(indices):
        for index in indices:
            create_ratings(f"New {index}", Alfa=index % 6, Lotus=index % 5, Vito=index % 4)
        recommendations.refit_if_due()
        return snapshot.get_prior().hyperparameters

    assert refit_after_adding([]) == DEFAULT_HYPERPARAMETERS
    first = refit_after_adding(range(10))
    assert refit_after_adding([10]) == first != DEFAULT_HYPERPARAMETERS
    second = refit_after_adding(range(11, 25))
    Person.objects.filter(name="Racer 0").update(hidden=True)
    assert len({first, second, refit_after_adding([])}) == 3


def test_bulk_changes_apply_on_next_call(racer):
    assert list_car_names(recommend(racer, 1)) == ["Porsche"]
    racer.ratings.filter(car__name__in=["Alfa", "Lotus"]).update(score=0)
    racer.ratings.filter(car__name__in=["Transit", "Vito"]).update(score=5)
    assert list_car_names(recommend(racer, 1)) == ["Ducato"]
    Car.objects.filter(name="Ducato").delete()
    assert list_car_names(recommend(racer)) == ["Porsche"]


def test_cached_list_follows_hidden_members_ratings_and_tags(racer):
    Person.objects.filter(pk=racer.pk).update(hidden=True)
    assert list_car_names(recommend(racer)) == ["Porsche", "Ducato"]
    racer.ratings.create(car=get_car("Porsche"), score=5)
    assert list_car_names(recommend(racer)) == ["Ducato"]
    assert recommendations.find_favourite_tags(racer) == []
    racer.ratings.create(car=get_car("Ducato"), score=1)
    for name in "Alfa", "Lotus", "Porsche":
        set_attributes(get_car(name), tags=["fast"])
    assert [tag.name for tag, _preference in recommendations.find_favourite_tags(racer)] == ["fast"]


def test_hidden_people_get_recommendations_but_affect_none(racer, create_ratings):
    create_ratings("Racer 0", Zastava=5)
    recommend(racer)
    Person.objects.filter(name__in=["Me", "Racer 0"]).update(hidden=True)
    porsche, _ducato = recommend(racer)
    assert list_scores(porsche.because) == [(f"Racer {index}", 4.5) for index in (1, 2, 3)]
    assert predict(racer, get_car("Zastava")) is None


def test_records_removed_after_ranking_are_omitted(racer):
    predictions = recommend_top_n(next(build_posteriors([racer])), 10)
    Car.objects.filter(name="Ducato").delete()
    Person.objects.filter(name__in=["Racer 0", "Racer 1"]).delete()
    Person.objects.filter(name__in=["Racer 2", "Racer 3"]).update(hidden=True)
    (porsche,) = build_recommendations(predictions)
    assert list_scores(porsche.because) == [("Racer 4", Decimal("4.5"))]


def test_query_count_does_not_grow_with_list(racer, create_ratings):
    def count_queries():
        recommend(racer)
        with CaptureQueriesContext(connection) as queries:
            recommend(racer)
        return len(queries)

    expected = count_queries()
    for index in range(6):
        create_ratings(f"Racer {index}", **{f"Special {index}": 4})
    assert count_queries() <= expected


def test_empty_list_reason_names_its_cause(get_person):
    person = get_person("Вячеслав")
    assert recommend(person) == []
    assert explain_empty_recommendations(person).code == "all_rated"
    assert predict(person, Car.objects.create(name="Kia")) is None
    assert explain_empty_recommendations(person).code == "no_ratings"
    Rating.objects.all().delete()
    assert recommend(person) == []
    Car.objects.all().delete()
    assert explain_empty_recommendations(person).code == "no_cars"
