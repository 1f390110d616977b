import pytest

from tests.support.rating_tables import create_two_clusters


@pytest.fixture
def racer(empty_site, create_ratings):
    return create_two_clusters(create_ratings)
