from functools import lru_cache

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


@lru_cache(maxsize=8192, typed=True)
def build_url(name: str, *args: int | str, **kwargs: int | str) -> str:
    """Cached `reverse`, which takes 20 µs a call. No URL depends on the request or the language."""
    return reverse(name, args=args, kwargs=kwargs)


def get_origin(request: HttpRequest) -> str:
    return settings.SITE_URL or request.build_absolute_uri("/").rstrip("/")
