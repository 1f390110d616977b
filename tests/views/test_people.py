import re

import pytest

from ratings.models import Car, CarListEntry, Person
from tests.support.pages import get_neighbour_names, get_page_text

pytestmark = pytest.mark.django_db


def test_people_list_shows_euclidean_score_and_match(client):
    text = get_page_text(client.get("/"))
    assert "Вячеслав sample Андрей sample 0.8000 98% Евгений sample 0.2571 81%" in text


def test_people_list_is_paged_and_searchable(client):
    Person.objects.bulk_create(Person(name=f"Person {index}") for index in range(30))
    assert len(client.get("/?page=2").context["cards"]) == 11
    response = client.get("/?q=person")
    assert response.context["page"].paginator.count == 30
    assert "?q=person&amp;page=2" in response.text
    assert "Nothing found for “zzz”" in get_page_text(client.get("/?q=zzz"))


def test_excluded_sample_is_unlisted_but_readable(client, create_ratings, get_person):
    ann, *_ = (create_ratings(name, BMW=4) for name in ("Ann", "Bob", "Cy"))
    assert client.get("/people/").context["page"].paginator.count == 3
    car_path = Car.objects.get(name="BMW").get_absolute_url()
    for path in ("/people/", f"/people/{ann.pk}/", f"/people/{ann.pk}/compare/", car_path):
        assert "Андрей" not in client.get(path).text, path
    sample_path = get_person("Андрей").get_absolute_url()
    for suffix in ("", "ratings/", f"compare/{ann.pk}/"):
        assert 'class="tag sample"' in client.get(sample_path + suffix).text


def test_people_search_ranks_exact_name_first(client, empty_site, create_ratings):
    chooser_path = f"/people/{create_ratings('Ann').pk}/compare/"
    for name in ("Old Household 7", "Household 70", "Household 107", "Household 7", "Household 17"):
        create_ratings(name)
    for path in ("/", chooser_path):
        page = client.get(path, {"q": "household 7"}).context["page"]
        names = [person.name.removeprefix("Household ") for person in page]
        assert names == ["7", "70", "17", "107", "Old Household 7"]
    assert "Nothing found" in client.get(chooser_path, {"q": "Ann"}).text


def test_person_page_shows_euclidean_scores_without_pearson(client, get_person):
    text = get_page_text(client.get(get_person("Вячеслав").get_absolute_url()))
    assert re.findall(r"Euclidean (\d\.\d+)", text) == ["0.8000", "0.2571", "0.0425", "0.0104"]
    assert "Евгений sample Euclidean 0.2571 81% 6 cars in common, about half a point apart" in text
    assert "0.99" not in text


@pytest.mark.parametrize(
    ("measure", "top_value", "last_name"),
    [("match", "98%", "Петр"), ("euclidean", "0.8000", "Петр"), ("pearson", "0.99", "Сергей")],
)
def test_person_page_sorts_by_measure(client, get_person, measure, top_value, last_name):
    response = client.get(get_person("Вячеслав").get_absolute_url(), {"by": measure})
    rows = re.findall(r'<strong>([^<]+)</strong>\s*</span>\s*<svg.*?width="(.*?)%', response.text)
    assert (len(rows), rows[0][0]) == (4, top_value)
    assert get_neighbour_names(response.context["neighbours"])[-1] == last_name
    for column in zip(*rows, strict=True):
        values = [float(text.rstrip("%")) for text in column]
        assert values == sorted(values, reverse=True)


def test_person_page_starts_with_favourites_and_matches(client, create_ratings):
    ann = create_ratings("Ann", Kia=4, Fiat=5, Saab=2.5, BMW=0)
    response = client.get(ann.get_absolute_url())
    assert "Favourite cars All ratings Fiat 5 Kia 4 Most similar people" in get_page_text(response)
    assert f'href="/people/{ann.pk}/ratings/"' in response.text


@pytest.mark.parametrize("suffix", ["ratings/", "?averages=1", "?page=1"])
def test_person_ratings_include_zero_and_others_mean(client, empty_site, create_ratings, suffix):
    ann = create_ratings("Ann", Kia=5, Fiat=0, Saab=1)
    create_ratings("Bob", Kia=2, Fiat=1)
    create_ratings("Cy", Kia=3)
    response = client.get(ann.get_absolute_url() + suffix)
    text = get_page_text(response)
    assert "3 cars rated, 2.00 on average" in text
    assert re.search(r"Kia 5 \(2.50\) .* Saab 1 \(—\) .* Fiat 0 \(1.00\)", text)
    assert f'"/people/{ann.pk}/cars/{Car.objects.first().pk}/"' in response.text


def test_hidden_person_ratings_are_not_found(client, create_ratings):
    ann = create_ratings("Ann", Kia=5)
    Person.objects.filter(pk=ann.pk).update(hidden=True)
    assert client.get(f"/people/{ann.pk}/ratings/").status_code == 404


def test_recommendation_list_separates_low_predictions(client, empty_site, create_ratings):
    for index in range(8):
        create_ratings(f"Fan {index}", BMW=4, Audi=3, Kia=5, Lada=0.5)
    text = get_page_text(client.get(create_ratings("Me", BMW=4, Audi=3).get_absolute_url()))
    assert re.search("Recommended cars Kia .* Less likely to please Lada", text)


def test_member_home_shows_matches_recommendations_and_new_cars(
    create_member_client, create_ratings
):
    client = create_member_client("Ann")
    assert "Rate a few cars you know" in client.get("/").text
    create_ratings("Ann", BMW=5, Audi=1)
    create_ratings("Twin", BMW=5, Audi=1, Kia=5, Saab=4)
    saab = Car.objects.get(name="Saab")
    CarListEntry.objects.create(person=client.person, car=saab, kind="dismissed")
    response = client.get("/")
    assert "Twin 1.0000" in get_page_text(response)
    assert "Kia" in [item.car.name for item in response.context["recommendations"]]
    new_car_names = [car.name for car in response.context["new_cars"]]
    assert new_car_names[0] == "Kia"
    assert not {"BMW", "Audi", "Saab"} & set(new_car_names)


@pytest.mark.parametrize("path", ["/people/", "/?q=", "/?q=Ann", "/?page=1"])
def test_member_gets_people_list_for_search_or_page(create_member_client, path):
    assert "Whose taste is like whose" in create_member_client("Ann").get(path).text
