"""A JSON client for the API tests."""

from django.test import Client

from ratings.accounts import tokens
from ratings.models import ApiToken


class ApiClient(Client):
    """Sends `secret` as a bearer token, and keyword arguments as the JSON body."""

    def __init__(self, secret=None):
        super().__init__(headers={"Authorization": f"Bearer {secret}"} if secret else {})

    def send_json(self, method, path, **body):
        return getattr(self, method)(path, body, "application/json")


def create_api_client(can_write=True):
    secret = tokens.generate_token()
    ApiToken.objects.create(name="test", digest=tokens.hash_token(secret), can_write=can_write)
    return ApiClient(secret)


def get_error(response):
    """Return the status, and the field of the first error."""
    return response.status_code, response.json()["errors"][0]["field"]
