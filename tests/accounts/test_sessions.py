from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from ratings.accounts.backends import NameBackend
from ratings.accounts.services import create_member
from ratings.accounts.sessions import SessionStore

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(("minutes_left", "is_valid"), [(1, True), (-1, False)])
def test_session_of_djangos_store_loads_until_it_expires(minutes_left, is_valid):
    original = db.SessionStore()
    original["name"] = "Ann"
    original.save()
    Session.objects.update(expire_date=timezone.now() + timedelta(minutes=minutes_left))
    session = SessionStore(original.session_key)
    assert session.load() == ({"name": "Ann"} if is_valid else {})
    assert session.session_key == (original.session_key if is_valid else None)


def test_active_user_is_loaded_with_their_person(django_assert_num_queries):
    user_id = create_member("Ann", None).pk
    user = NameBackend().get_user(user_id)
    with django_assert_num_queries(0):
        assert (user.person.name, user.person.hidden) == ("Ann", False)
    User.objects.update(is_active=False)
    assert NameBackend().get_user(user_id) is None
