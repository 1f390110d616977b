import random
import re
from fractions import Fraction
from itertools import combinations

import pytest
from django.utils.html import strip_tags

from ratings import similarity
from ratings.models import Car
from tests.support.pages import create_raters, get_comparison_path, get_page_text

pytestmark = pytest.mark.django_db


def test_comparison_links_to_group_recommendations(client, get_person):
    first, second = get_person("Петр"), get_person("Андрей")
    html = client.get(get_comparison_path(first, second)).text
    assert f"/together/?people={first.pk}&amp;people={second.pk}" in html


def test_comparison_without_shared_cars_has_no_score(client, create_ratings):
    path = get_comparison_path(create_ratings("Ann", Kia=1), create_ratings("Bob", Fiat=1))
    text = get_page_text(client.get(path))
    assert "nothing to compare" in text
    assert "%" not in text


def test_comparison_with_self_redirects_to_chooser(client, get_person):
    person = get_person("Петр")
    assert client.get(get_comparison_path(person, person)).url == f"/people/{person.pk}/compare/"


def test_comparison_shows_notes_under_their_car(client, create_ratings):
    ann, bob = create_ratings("Ann", Kia=1, Fiat=3, Saab=2), create_ratings("Bob", Kia=5, Fiat=3)
    ann.ratings.update(note="<b>Loud</b>")
    bob.ratings.filter(car__name="Kia").update(note="Fun")
    text = get_page_text(client.get(get_comparison_path(ann, bob)))
    assert "Fiat 3 3 Ann: <b>Loud</b> Kia 1 5 Ann: <b>Loud</b> Bob: Fun They agree" in text


def test_article_arithmetic_is_equal_from_both_sides(client, get_person):
    pair = get_person("Вячеслав"), get_person("Евгений")
    assert "(4.3 − 3.5)²" in get_page_text(client.get(get_comparison_path(*pair)))
    for first, second in (pair, pair[::-1]):
        text = get_page_text(client.get(get_comparison_path(first, second)))
        assert "= 0 + 0 + 0.25 + 0.64 + 1 + 1 = 2.89" in text
        assert "1 / (1 + 2.89) = 0.2571" in text
        assert "2.89 / 6 = 0.4817" in text
        assert "1 / (1 + 0.4817 / 2) = 0.8059 ≈ 81%" in text


def evaluate_printed_expression(text):
    """Evaluate arithmetic in the page's notation, exactly."""
    source = text.replace("−", "-").replace("×", "*").replace("²", "**2")
    return eval(re.sub(r"[\d.]+", r'Fraction("\g<0>")', source), {"Fraction": Fraction})


@pytest.mark.parametrize("seed", range(4))
def test_printed_arithmetic_holds_and_equals_api_match(client, empty_site, create_ratings, seed):
    rng = random.Random(seed)
    names = [f"Car {index}" for index in range(rng.choice([8, 25]))]
    people = [
        create_ratings(
            f"Person {index}",
            **{name: rng.randint(0, 500) / 100 for name in ["Kia", *rng.sample(names, index)]},
        )
        for index in range(7)
    ]
    for first, second in combinations(people, 2):
        html = client.get(get_comparison_path(first, second)).text
        lines = re.findall(r'<(?:p class="formula"|span class="line")>(.+)', html)
        equations = re.findall(
            r"(?:^|= )((?:min)?[\d(][\d\s().,+−×/²]*) = (\d+(?:\.\d+)?)(?= ≈|$)",
            "\n".join(strip_tags(line) for line in lines),
            re.MULTILINE,
        )
        # d, the Euclidean score, two means, two variances, g, m, D and the match.
        assert len(equations) == 10
        decimal_places = max(len(result.partition(".")[2]) for _, result in equations)
        for index, (expression, result) in enumerate(equations):
            error = abs(evaluate_printed_expression(expression) - Fraction(result))
            assert 2 * error <= Fraction(1, 10 ** (4 if index == 1 else decimal_places)), expression
        match = client.get(f"/api/people/{first.pk}/compare/{second.pk}").json()["match"]
        assert float(equations[-1][1]) == pytest.approx(match, abs=1e-4)
        assert f"≈ <strong>{match:.0%}" in html


def test_sum_of_squares_includes_other_pages(client, create_ratings):
    names = [f"c{index}" for index in range(50)]
    first = create_ratings("A", **dict.fromkeys(names, 1))
    second = create_ratings("B", **dict.fromkeys(names, 3))
    assert "4 + 4 + 40 = 200" in get_page_text(client.get(get_comparison_path(first, second)))


def test_pair_outside_stored_list_is_compared(client):
    person, *_ = create_raters(520, Car.objects.all())
    similarity.recompute()
    distant = similarity.most_similar(person, limit=500)[499]
    response = client.get(get_comparison_path(person, distant.person))
    assert response.context["likeness"] == distant.likeness


def test_svg_coordinates_are_not_localised(client, get_person):
    path = get_comparison_path(get_person("Вячеслав"), get_person("Евгений"))
    html = client.get(path, HTTP_ACCEPT_LANGUAGE="ru").text
    assert "0,2571" in html
    assert 'cx="86.0%"' in html
    assert not re.search(r'(width|height|x\d?|r)="\d+,\d', html)


def test_member_is_offered_cars_rated_only_by_other(client, create_member_client, create_ratings):
    member_client = create_member_client("Ann")
    ann = create_ratings("Ann", Kia=0, Saab=3)
    bob = create_ratings("Bob", Kia=4, Fiat=0, Jeep=5)
    third = create_ratings("Cy", Kia=1, Mini=2, Fiat=5)

    def get_offered_names(client, *pair):
        html = client.get(get_comparison_path(*pair)).text
        ids = dict.fromkeys(re.findall(r"/cars/(\d+)/rate/", html))
        return [Car.objects.get(pk=pk).name for pk in ids]

    assert get_offered_names(member_client, ann, bob) == ["Jeep", "Fiat"]
    assert get_offered_names(member_client, bob, ann) == ["Jeep", "Fiat"]
    assert get_offered_names(member_client, bob, third) == []
    assert get_offered_names(client, ann, bob) == []
    assert get_offered_names(member_client, ann, create_ratings("Di", Lada=1)) == ["Lada"]
