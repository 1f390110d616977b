import pytest

from ratings.analytics.car_statistics import CarOrder, CarStatistics, find_extreme_raters
from ratings.models import Car, Person


def rank_names(order, query=""):
    return [
        car.name for car in CarStatistics().rank_cars(order, Car.objects.search_by_name(query))[:]
    ]


def summarize_car(name):
    return CarStatistics().summarize_cars([Car.objects.get(name=name)])[0]


def find_fans_and_critics(car_name):
    return find_extreme_raters(CarStatistics().get_raters(Car.objects.get(name=car_name)))


def list_scores(raters):
    return [(person.name, person.score) for person in raters.people]


def find_leader_names(order):
    return [summary.car.name for summary in CarStatistics().find_leaders(order)]


def test_zero_is_a_rating(empty_site, create_ratings):
    for name, score in (("Ann", 5), ("Bob", 0), ("Cy", 3)):
        create_ratings(name, Kia=score)
    summary = summarize_car("Kia")
    assert (summary.count, round(summary.mean, 2)) == (3, 2.67)
    assert summary.spread == pytest.approx((38 / 9) ** 0.5)
    assert [bar.rating_count for bar in summary.histogram] == [1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1]
    fans, critics = find_fans_and_critics("Kia")
    assert (list_scores(fans), list_scores(critics)) == ([("Ann", 5), ("Cy", 3)], [("Bob", 0)])


def test_car_with_one_rating_is_not_ranked_first(create_ratings):
    create_ratings("Ann", Lada=5)
    assert rank_names(CarOrder.RATING)[:2] == ["Toyota", "Audi"]


def test_each_order_sorts_by_its_statistic(empty_site, create_ratings):
    for index in range(6):
        create_ratings(f"P{index}", Loved=4.5, Split=5 * (index % 2), Common=3)
    create_ratings("Extra", Common=3)
    Car.objects.create(name="Alone")
    assert rank_names(CarOrder.RATING) == ["Loved", "Common", "Split", "Alone"]
    assert rank_names(CarOrder.COUNT) == ["Common", "Loved", "Split", "Alone"]
    assert rank_names(CarOrder.DIVISIVE)[0] == "Split"


def test_unranked_cars_follow_ranked_ones(empty_site, create_ratings):
    for index in range(60):
        create_ratings(f"P{index}", Common=4)
    for index in range(6):
        create_ratings(f"P{index}", Rare=4.1)
    for index in range(5):
        create_ratings(f"P{index}", Rarer=5, Hated=0)
    Car.objects.create(name="Alone")
    assert rank_names(CarOrder.RATING) == ["Rare", "Common", "Rarer", "Hated", "Alone"]


def test_name_order_is_natural_and_search_ranks_by_closeness(empty_site, create_ratings):
    create_ratings("Ann", **{"Mazda 10": 1, "Mazda 2": 2, "Old Mazda 2": 5, "Mazda 200": 4})
    assert rank_names(CarOrder.NAME) == ["Mazda 2", "Mazda 10", "Mazda 200", "Old Mazda 2"]
    assert rank_names(CarOrder.NAME, "mazda 2") == ["Mazda 2", "Mazda 200", "Old Mazda 2"]


def test_hidden_members_are_excluded_from_statistics_and_raters(empty_site, create_ratings):
    create_ratings("Ann", Kia=5)
    create_ratings("Bob", Kia=4)
    Person.objects.filter(name="Ann").update(hidden=True)
    assert summarize_car("Kia").mean == 4
    assert list_scores(find_fans_and_critics("Kia")[0]) == [("Bob", 4)]


def test_ties_with_the_last_extreme_rater_are_counted(empty_site, create_ratings):
    for index in range(14, 0, -1):
        create_ratings(f"Fan {index}", Volvo=5)
    for index, score in enumerate([0, 1, 1, 1, 1, 1, 1, 2, 4]):
        create_ratings(f"Critic {index}", Volvo=score)
    fans, critics = find_fans_and_critics("Volvo")
    assert (list_scores(fans), fans.tie_count) == ([(f"Fan {n}", 5) for n in range(1, 7)], 8)
    assert (list_scores(critics)[:2], critics.tie_count) == ([("Critic 0", 0), ("Critic 1", 1)], 1)


def test_sample_is_excluded_once_three_members_rated_a_car(create_ratings):
    assert find_leader_names(CarOrder.DIVISIVE) == ["Toyota"]
    create_ratings("Ann", BMW=4, Kia=3)
    create_ratings("Bob", BMW=4, Kia=4)
    assert summarize_car("BMW").count == 7

    create_ratings("Cy", BMW=4, Kia=4)
    summary = summarize_car("BMW")
    assert (summary.count, summary.mean, summary.spread) == (3, 4, 0)
    assert sum(bar.rating_count for bar in summary.histogram) == 3
    assert rank_names(CarOrder.DIVISIVE)[0] == "Kia"
    assert (find_leader_names(CarOrder.DIVISIVE), find_leader_names(CarOrder.RATING)) == (
        ["Kia"],
        ["BMW"],
    )
    assert list_scores(find_fans_and_critics("BMW")[0]) == [("Ann", 4), ("Bob", 4), ("Cy", 4)]
    assert summarize_car("Audi").count == 0


def test_leaders_tie_exactly_and_need_enough_ratings(empty_site, create_ratings):
    create_ratings("Ann", Kia=4.1, Fiat=4.3, Lada=5)
    create_ratings("Bob", Kia=4.2, Fiat=4.2)
    assert find_leader_names(CarOrder.RATING) == []
    create_ratings("Cy", Kia=4.3, Fiat=4.1)
    assert (
        find_leader_names(CarOrder.RATING)
        == find_leader_names(CarOrder.DIVISIVE)
        == ["Fiat", "Kia"]
    )
