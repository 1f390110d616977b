"""Every page, admin page, API call and command, through a real server and real processes.

    python -m benchmarks.pages [SHAPE...] [--postgres]
    python -m benchmarks.pages --baseline CHECKOUT

Each shape is timed beside the same site with 200 people, in alternating requests. `--baseline`
times the main pages of a club of 200 beside those of another checkout, on the same data.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from benchmarks import harness
from benchmarks.shapes import SHAPES, Shape, write_csv
from tests.support.postgres import PostgresServer
from tests.support.sites import REPOSITORY_ROOT, HttpClient, Site

REPEAT_COUNT, BASELINE_REPEAT_COUNT = 7, 31
DEFAULT_SHAPES = ["article", "site", "wide", "dense", "sparse", "uneven", "large"]

# Adds a member and administrator with a typical number of ratings, and a person with up to 3,000.
# Each checkout runs its own copy of this script, which it finds by this name.
PREPARE = """
import io, json
from PIL import Image
from django.contrib.auth.models import User
from django.db.models import Count, F
from django.test import Client
from ratings import recommendations
from ratings.accounts.tokens import hash_token
from ratings.models import *
from ratings.services import photos
from ratings.services.cars import set_tags

cars = list(Car.objects.annotate(n=Count("ratings")).order_by("-n", "pk"))
user = User.objects.create_superuser("organiser")
me, keen = Person.objects.create(name="Me", user=user), Person.objects.create(name="Keen")
for person, rated in ((me, cars[:60:3]), (keen, cars[:-1][:3000])):
    Rating.objects.bulk_create(Rating(person=person, car=c, score=c.pk % 11 / 2) for c in rated)
Car.objects.update(price=F("pk") % 50 * 1000, year=2020)
set_tags({car.pk: [f"kind {car.pk % 8}", f"make {car.pk % 37}"] for car in cars})
image = io.BytesIO()
Image.effect_mandelbrot((1600, 1200), (-2, -1.5, 1, 1.5), 50).save(image, "JPEG")
photo = photos.prepare_photo(image)
for car in cars[:100]:
    photos.set_photo(car, photo)
me.ratings.update(note="Quiet, and roomy enough.")
for car in cars[1:12:3]:
    CarListEntry.objects.create(person=me, car=car, kind="shortlisted")
recommendations.refit_hyperparameters()
other = Person.objects.exclude(pk__in=[me.pk, keen.pk]).latest("pk")
ApiToken.objects.create(name="benchmark", digest=hash_token("token"), can_write=True)
client = Client()
client.force_login(user)
print(json.dumps({
    "me": me.pk, "keen": keen.pk, "car": cars[0].pk, "unrated": cars[1].pk,
    "other": other.pk, "photo": Car.objects.get(pk=cars[0].pk).photo_version,
    "rating": me.ratings.first().pk, "session": client.cookies["sessionid"].value,
}))
"""

# A request is "[METHOD ]PATH". FRAGMENT=VALUE is a GET with that `X-Fragment` header.
BASELINE_ACTIONS = {
    "A person": ["/people/{me}/"],
    "Everyone": ["/people/"],
    "Cars": ["/cars/"],
    "The club page": ["/club/"],
    "My ratings": ["/me/"],
    "A tap with its refresh": ["POST /cars/{car}/rate/", "FRAGMENT=1 /me/"],
    "The same, with the recommendations": ["POST /cars/{car}/rate/", "FRAGMENT=all /me/"],
}
# A rating of the most rated car is the most expensive single write.
OWN_WRITE = "PUT /api/people/{me}/ratings/{car}"
PRECEDING_WRITES = {
    "No write": "",
    "After another person's rating": "PUT /api/people/{other}/ratings/{car}",
    "After the member's own rating": OWN_WRITE,
}
REQUESTS = [
    "/",
    "/people/",
    "/?page=999999",
    "/?q=keen",
    "/?q=son+1",
    "/people/{me}/",
    "/people/{me}/?by=euclidean",
    "/people/{me}/?by=pearson",
    "/people/{keen}/",
    "/people/{keen}/ratings/",
    "/people/{me}/compare/",
    "/people/{me}/compare/{keen}/",
    "/people/{me}/?tag=kind+1&max_price=30000",
    "/people/{me}/cars/{car}/",
    "/people/{me}/cars/{unrated}/",
    "/together/?people={me}&people={other}",
    "/club/",
    "/cars/",
    "/cars/?tag=kind+1&max_price=30000",
    "/cars/{car}/thumbnail/{photo}.webp",
    "/cars/?by=divisive",
    "/cars/?q=kar+12",
    "/cars/{car}/",
    "/cars/{unrated}/",
    "/me/",
    "/me/result/",
    "/club/live/",
    "/me/account/",
    "/me/shortlist/",
    "/how-it-works/",
    "POST /cars/{car}/rate/",
    "/admin/",
    "/admin/invite/",
    "/admin/import/",
    "/admin/participation/",
    "/admin/ratings/person/",
    "/admin/ratings/person/?q=son+1",
    "/admin/ratings/person/{me}/change/",
    "/admin/ratings/car/",
    "/admin/ratings/car/{car}/change/",
    "/admin/ratings/car/{car}/delete/",
    "/admin/ratings/rating/",
    "/admin/ratings/rating/?q=person+12",
    "/admin/ratings/rating/?q=son+1",
    "/admin/ratings/rating/?o=1",
    "/admin/ratings/rating/?o=3",
    "/admin/ratings/rating/?car__id__exact={car}",
    "/admin/ratings/rating/{rating}/change/",
    "/admin/ratings/neighbours/",
    "/admin/autocomplete/?app_label=ratings&model_name=rating&field_name=person&term=son+1",
    "/api/people",
    "/api/people?q=son+1",
    "/api/cars?q=car+1",
    "/api/people/{me}/similar",
    "/api/people/{me}/similar?by=pearson",
    "/api/people/{me}/recommendations",
    "/api/people/{me}/recommendations?tag=kind+1",
    "/api/people/{me}/cars/{car}",
    "/api/together?people={me}&people={other}",
    "/api/cars/{car}",
    "/api/cars/{car}/similar",
    "/api/map",
    "/api/people/{me}/compare/{keen}",
    "/api/people/{me}/ratings",
    "PUT /api/people/{me}/ratings/{car}",
]
COMMANDS = [
    ["recompute"],
    ["similar", "Me"],
    ["recommend", "Me"],
    ["recommend", "Me", "--with", "Keen"],
    ["evaluate"],
    ["export_cars", "{directory}/cars.csv"],
    ["import_cars", "{directory}/cars.csv"],
    ["export_ratings"],
    ["export_neighbours"],
    ["backup", "{directory}/backup.zip"],
    ["restore", "{directory}/backup.zip", "--noinput"],
    ["merge", "people", "Me", "Keen"],
    ["remove_sample"],
]


class RunningSite:
    """A site with data and one worker, so that every request is served by the same process."""

    def __init__(self, site: Site, shape: Shape | None) -> None:
        self.site, self.random = site, random.Random(0)
        site.run_command("migrate")
        if shape:
            site.run_command(
                "import_ratings", write_csv(shape, site.data_directory / "ratings.csv")
            )
            add_missing_cars(site, shape)
        script = "from benchmarks.pages import PREPARE; exec(PREPARE, {})"
        self.ids = json.loads(site.run_python(script))
        self.server = site.start_server(0, "--workers", 1)
        self.client = HttpClient(self.server.wait_for_port(), {"Authorization": "Bearer token"})
        self.client.cookies["sessionid"] = self.ids["session"]
        self.first_request_ms = self.measure_requests(["/people/{me}/"])

    def measure_requests(self, requests: list[str]) -> float:
        """Send `requests` in order, and return their total time in milliseconds."""
        start = time.perf_counter()
        for request in requests:
            self.send_request(request)
        return 1000 * (time.perf_counter() - start)

    def send_request(self, request: str) -> None:
        method, _, path = request.format(**self.ids).rpartition(" ")
        headers, body = {}, None
        if method.startswith("FRAGMENT"):
            method, headers = "GET", {"X-Fragment": method.removeprefix("FRAGMENT=")}
        elif method == "PUT":
            body = json.dumps({"score": self.generate_score()})
        elif method == "POST":
            fields = {
                "csrfmiddlewaretoken": self.client.cookies["csrftoken"].value,
                "member": self.ids["me"],
                "tapped": time.time_ns() // 10**6,
                "score": self.generate_score(),
            }
            body = urlencode(fields)
            headers = {"X-Fragment": "1", "Content-Type": "application/x-www-form-urlencoded"}
        response = self.client.request(method or "GET", path, body, headers)
        assert response.status == 200, (path, response.status)

    def generate_score(self) -> float:
        """Return one of 501 scores, so that a write seldom restores a state that is cached."""
        return self.random.randint(0, 500) / 100

    def get_worker_megabytes(self) -> float:
        """Return the worker's peak resident memory, as Linux reports it."""
        master = self.server.popen.pid
        worker = Path(f"/proc/{master}/task/{master}/children").read_text().split()[0]
        return int(Path(f"/proc/{worker}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def run_site(
    shape: Shape | None, on_postgres: bool, checkout: Path = REPOSITORY_ROOT
) -> Iterator[RunningSite]:
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(PostgresServer()).url if on_postgres else ""
        site = stack.enter_context(Site(directory, url))
        site.program = [sys.executable, checkout / "manage.py"]
        yield RunningSite(site, shape)


def measure_medians(
    sites: list[RunningSite], requests: list[str], preceding_write: str, repeat_count: int
) -> list[float]:
    """Return each site's median time for `requests`, in milliseconds. The sites take turns."""
    samples: list[list[float]] = [[] for _ in sites]
    for _ in range(repeat_count):
        for site, durations in zip(sites, samples, strict=True):
            if preceding_write:
                site.send_request(preceding_write)
            durations.append(site.measure_requests(requests))
    return list(map(statistics.median, samples))


def print_request_table(title: str, full: RunningSite, small: RunningSite) -> None:
    def format_cell(request: str, write: str = "") -> str:
        full_ms, small_ms = measure_medians([full, small], [request], write, REPEAT_COUNT)
        return f"{full_ms:.1f} ({full_ms / small_ms:.1f}×)"

    computed = {request: format_cell(request) for request in REQUESTS}
    after_write = {request: format_cell(request, OWN_WRITE) for request in REQUESTS}
    for running in (full, small):
        running.site.run_command("recompute")
    # Writes come last, because they invalidate the stored lists.
    reads_first = sorted(REQUESTS, key=lambda request: not request.startswith("/"))
    stored = {request: format_cell(request) for request in reads_first}
    harness.print_table(
        f"{title}: median ms, and its ratio to the same request with 200 people",
        ["Request", "Not recomputed", "Recomputed", "After a write"],
        ([f"`{key}`", computed[key], stored[key], after_write[key]] for key in REQUESTS),
    )
    print(f"\nA new worker's first request (a person's page): {full.first_request_ms:.0f} ms.")
    if Path("/proc").is_dir():
        print(f"The worker's peak memory: {full.get_worker_megabytes():.0f} MB.")


def print_command_table(title: str, site: Site) -> None:
    def measure_command(command: list[str]) -> list[str]:
        arguments = [part.format(directory=site.data_directory) for part in command]
        result = harness.run_command(
            site.data_directory, *arguments, database_url=site.database_url
        )
        label = f"`{command[0]}{' --with' * ('--with' in command)}`"
        return [label, f"{result.seconds:.2f}", f"{result.megabytes:.0f}"]

    rows = map(measure_command, COMMANDS)
    harness.print_table(f"{title}: whole commands", ["Command", "s", "MB"], rows)


def compare_with_baseline(checkout: Path, on_postgres: bool) -> None:
    with (
        run_site(SHAPES["small"], on_postgres) as current,
        run_site(SHAPES["small"], on_postgres, checkout) as baseline,
    ):

        def format_cell(requests: list[str], write: str) -> str:
            sites = [baseline, current]
            old_ms, new_ms = measure_medians(sites, requests, write, BASELINE_REPEAT_COUNT)
            return f"{old_ms:.1f} → {new_ms:.1f} ({new_ms / old_ms:.0%})"

        harness.print_table(
            "A club of 200: median ms of the baseline and of this checkout",
            ["Page", *PRECEDING_WRITES],
            (
                [name, *(format_cell(requests, write) for write in PRECEDING_WRITES.values())]
                for name, requests in BASELINE_ACTIONS.items()
            ),
        )


def add_missing_cars(site: Site, shape: Shape) -> None:
    """Create the cars that nobody rated, so that both sites have the same number of cars."""
    site.run_python(
        "from ratings.models import Car\n"
        f"cars = [Car(name=f'Car {{index}}') for index in range({shape.cars})]\n"
        "Car.objects.bulk_create(cars, ignore_conflicts=True)"
    )


def main(shape_names: list[str] = DEFAULT_SHAPES, on_postgres: bool = False) -> None:
    for name in shape_names:
        shape = None if name == "article" else SHAPES[name]
        small_shape = shape and shape._replace(people=200)
        title = f"{name} on {'PostgreSQL' if on_postgres else 'SQLite'}"
        with run_site(shape, on_postgres) as full, run_site(small_shape, on_postgres) as small:
            print_request_table(title, full, small)
            print_command_table(title, full.site)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", default=DEFAULT_SHAPES)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    if options.baseline:
        compare_with_baseline(options.baseline.resolve(), options.postgres)
    else:
        main(options.shapes, options.postgres)
