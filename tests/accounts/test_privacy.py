import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.test import Client
from django.urls import URLResolver, get_resolver, path
from django.utils.regex_helper import normalize

from ratings import similarity
from ratings.models import Car, Person, Rating
from tests.support.pages import PASSWORD

MEMBER_NAME = "Zenobia"
# The paths that need no sign-in on a private site.
PUBLIC_PATHS = {"/how-it-works/", "/sign-in/", "/admin/login/", "/api/docs", "/api/openapi.json"}


@pytest.fixture
def member(create_member_client, create_ratings):
    """A member who is in everyone's lists and explanations."""
    client = create_member_client(MEMBER_NAME)
    create_ratings(MEMBER_NAME, BMW=5, Audi=4.3, Volvo=5, ВАЗ=2, Toyota=5, Ford=4, Kia=5)
    similarity.recompute()
    return client


def iter_routes(patterns, prefix=""):
    for pattern in patterns:
        regex = prefix + pattern.pattern.regex.pattern.lstrip("^")
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns, regex)
        else:
            yield normalize(regex)[0]


def iter_paths(person):
    """Yield a path for each URL pattern, with the id of `person` where one is needed."""
    car, other = Car.objects.get(name="Kia").pk, Person.objects.get(name="Андрей").pk
    values = dict.fromkeys(["person_id", "object_id", "id"], person.pk)
    values |= {"other_pk": other, "other_id": other, "car_id": car, "car_pk": car, "ending": "csv"}
    for template, names in iter_routes(get_resolver().url_patterns):
        values["pk"] = car if template.startswith("cars") else person.pk
        yield "/" + template % {name: values.get(name, "0") for name in names}


def get_body(response):
    return response.getvalue().decode(errors="replace")


def test_access_to_every_route_by_role(private_site, member, create_member_client, admin_client):
    anonymous, other = Client(), create_member_client("Other")
    paths = list(iter_paths(member.person))
    assert len(paths) > 70
    for url in paths:
        anonymous_response = anonymous.get(url)
        assert (anonymous_response.status_code == 200) == (url in PUBLIC_PATHS), url
        assert not any(
            name in get_body(anonymous_response) for name in (MEMBER_NAME, "Андрей", "Kia")
        ), url

        own_response, other_response, staff_response = (
            client.get(url) for client in (member, other, admin_client)
        )
        assert own_response.status_code == other_response.status_code < 500, url
        assert staff_response.status_code < 500, url
        if url.startswith("/admin/") and url not in PUBLIC_PATHS:
            assert own_response.url.startswith(("/sign-in/", "/admin/", "/me/password/")), url
        elif url.startswith(("/people/", "/api/people")) and own_response.status_code != 405:
            # Nobody else has rated the car, so the API has no prediction for it.
            expected = 409 if url.startswith("/api/") and "/cars/" in url else 200
            assert own_response.status_code == staff_response.status_code == expected, url
        assert "script-src 'self'" in staff_response["Content-Security-Policy"]
        assert "unsafe" not in staff_response["Content-Security-Policy"]


def test_no_route_lets_others_change_a_member(private_site, member, create_member_client):
    def dump_state():
        return list(Person.objects.exclude(pk=other.person.pk).values()), list(
            Rating.objects.filter(person=member.person).values()
        )

    other = create_member_client("Other")
    expected = dump_state()
    for url in iter_paths(member.person):
        for client in (Client(), other):
            other.force_login(other.person.user)
            client.post(url, {"score": "1", "hidden": "no", "post": "yes", "name": "X"})
            client.put(url, {"score": 1}, "application/json")
            client.delete(url)
    assert dump_state() == expected


def show_secret(request):
    return HttpResponse("secret")


urlpatterns = [path("new/", show_secret), path("sign-in/", show_secret, name="sign-in")]


@pytest.mark.urls(__name__)
def test_undecorated_view_requires_sign_in(client, db, private_site):
    assert client.get("/new/").url == "/sign-in/?next=/new/"


def test_public_site_is_readable_anonymously(client, db, settings):
    settings.SITE_URL, settings.SITE_IS_PUBLIC = "http://testserver", True
    assert "Вячеслав" in client.get("/").text
    assert client.get("/me/").status_code == 302


def test_hidden_member_is_excluded_from_every_page(
    member, create_member_client, create_ratings, get_person, admin_client
):
    other = create_member_client("Other")
    create_ratings("Other", BMW=5, Audi=4.3, Volvo=5, ВАЗ=2)
    similarity.recompute()
    neighbour = get_person("Вячеслав")
    paths = [*iter_paths(member.person), *iter_paths(neighbour), "/?q=zenob"]
    paths_with_name = [url for url in paths if MEMBER_NAME in get_body(other.get(url))]
    assert {"/", "/me/", "/?q=zenob", neighbour.get_absolute_url()} <= set(paths_with_name)

    member.post("/me/hide/", {"hidden": "yes"})
    for url in paths:
        assert MEMBER_NAME not in get_body(other.get(url)) + get_body(Client().get(url)), url
    assert (
        MEMBER_NAME
        not in admin_client.get(f"/admin/ratings/neighbours/{neighbour.pk}/change/").text
    )
    page = member.person.get_absolute_url()
    for url in (page, f"/people/{neighbour.pk}/compare/{member.person.pk}/"):
        statuses = [client.get(url).status_code for client in (other, member, admin_client)]
        assert statuses == [404, 200, 200]
    assert "Вячеслав" in member.get(page).text

    member.post("/me/hide/", {"hidden": "no"})
    assert MEMBER_NAME in other.get(neighbour.get_absolute_url()).text


def test_member_downloads_own_ratings(create_member_client, create_ratings):
    client = create_member_client("=Ann")
    ratings = create_ratings("=Ann", BMW=0, Audi=4.3).ratings
    ratings.filter(score=0).update(rated_at=None)
    ratings.exclude(score=0).update(note="=1+1", rated_at="2026-03-04T10:00Z")
    for car, kind in [("BMW", "shortlisted"), ("Ford", "dismissed")]:
        client.person.marks.create(car=Car.objects.get(name=car), kind=kind)
    assert get_body(client.get("/me/ratings.csv")).lstrip("\ufeff").splitlines() == [
        "person,car,rating,note,date,list",
        "'=Ann,Audi,4.3,'=1+1,2026-03-04,",
        "'=Ann,BMW,0.0,,,shortlisted",
        "'=Ann,Ford,,,,dismissed",
    ]


def test_account_deletion_removes_member_data(member, admin_user):
    LogEntry.objects.log_actions(admin_user.pk, [member.person], 2)
    LogEntry.objects.log_actions(admin_user.pk, member.person.ratings.all(), 2)
    assert "not your password" in member.post("/me/delete/", {"password": "wrong"}).text
    member.post("/me/delete/", {"password": PASSWORD})
    assert (Person.objects.count(), Rating.objects.count()) == (5, 30)
    assert User.objects.get() == admin_user
    assert not LogEntry.objects.exists()
    assert member.get("/me/").status_code == 302


def test_member_changes_password(member):
    fields = dict.fromkeys(["new_password1", "new_password2"], "another long password")
    member.post("/me/password/", {"old_password": PASSWORD, **fields})
    assert Client().login(username=MEMBER_NAME, password="another long password")
