import pytest

from ratings.models import Car
from tests.support.api import create_api_client


@pytest.fixture
def api(db):
    """A client with a read-write token."""
    return create_api_client()


@pytest.fixture
def rating_url(get_person):
    return f"/api/people/{get_person('Андрей').pk}/ratings/{Car.objects.get(name='Audi').pk}"
