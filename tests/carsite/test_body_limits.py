import pytest
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.test import Client
from django.urls import include, path

from ratings.utils.request_limits import is_authenticated, limit_request_body

pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]

MEGABYTE = 10**6


def build_view():
    return login_not_required(lambda request: HttpResponse(str(len(request.body))))


urlpatterns = [
    path("default/", build_view()),
    path("staff/", limit_request_body(3 * MEGABYTE)(build_view())),
    path(
        "members/", limit_request_body(3 * MEGABYTE, is_authorized=is_authenticated)(build_view())
    ),
    path("", include("carsite.urls")),
]


class UnreadableInput:
    def read(self, *arguments):
        pytest.fail("The request body was read.")

    readline = read


def post_bytes(client, path, byte_count):
    return client.post(path, bytes(byte_count), content_type="application/octet-stream")


def post_unreadable_body(client, path, byte_count):
    client.handler.enforce_csrf_checks = True
    client.cookies["csrftoken"] = "a" * 32
    environ = {
        "CONTENT_LENGTH": str(byte_count),
        "CONTENT_TYPE": "multipart/form-data; boundary=x",
        "wsgi.input": UnreadableInput(),
    }
    return client.generic("POST", path, **environ)


def test_default_limit_is_one_megabyte(admin_client):
    assert post_bytes(admin_client, "/default/", MEGABYTE).text == str(MEGABYTE)
    assert post_unreadable_body(admin_client, "/default/", MEGABYTE + 1).status_code == 413


@pytest.mark.parametrize(
    ("method", "status"), [("POST", 411), ("PUT", 411), ("PATCH", 411), ("GET", 200)]
)
def test_chunked_body_is_rejected_instead_of_read_as_empty(client, method, status):
    response = client.generic(method, "/default/", headers={"Transfer-Encoding": "chunked"})
    assert response.status_code == status


def test_view_limit_leaves_one_megabyte_for_other_fields(admin_client):
    assert post_bytes(admin_client, "/staff/", 4 * MEGABYTE).text == str(4 * MEGABYTE)
    response = post_unreadable_body(admin_client, "/staff/", 4 * MEGABYTE + 1)
    assert response.status_code == 413
    assert "4.1 MB" in response.text
    assert " 3 MB" in response.text


def test_large_body_requires_authorization(create_member_client):
    member = create_member_client("Ann")
    assert post_bytes(member, "/members/", 2 * MEGABYTE).status_code == 200
    assert post_unreadable_body(member, "/staff/", 2 * MEGABYTE).status_code == 413
    assert post_unreadable_body(Client(), "/members/", 2 * MEGABYTE).status_code == 413


@pytest.mark.parametrize(
    "path",
    [
        "/sign-in/",
        "/join/",
        "/nowhere/",
        "/admin/photos/",
        "/admin/login/",
        "/admin/ratings/car/add/",
        "/api/ratings",
        "/api/cars/1/photo",
    ],
)
def test_anonymous_large_body_is_never_read(client, path):
    assert post_unreadable_body(client, path, 5 * MEGABYTE).status_code == 413
