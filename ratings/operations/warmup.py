"""One-time initialisation before the server forks, so that no request waits for it."""

from django.urls import reverse

from ratings import engine, recommendations
from ratings.analytics.leaderboard import build_leaderboard
from ratings.models import Car, Person


def warm_up() -> None:
    """Compile the kernels, load the arrays and import the views."""
    reverse("people")
    engine.search.compile_kernels()
    engine.top_n.compile_kernels()
    # The kernels must also be compiled on a site without people.
    person = Person.objects.exclude_hidden().first() or Person(pk=0)
    recommendations.recommend(person)
    recommendations.find_similar_cars(Car(pk=0))
    build_leaderboard()
