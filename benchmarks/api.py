"""A batch against single PUTs, and a visitor's recommendations against a member's."""

import json
import random
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from benchmarks.shapes import SHAPES, write_csv
from ratings.accounts.tokens import hash_token
from ratings.api.schemas import MAX_BATCH_SIZE
from tests.support.sites import HttpClient, Site

TOKEN = "benchmark"
HEADERS = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
PUT_COUNT, BATCH_COUNT, PERSON_COUNT = 200, 5, 40


def time_request(client, method, path, body=None):
    encoded = body and json.dumps(body)
    start = time.perf_counter()
    response = client.request(method, path, encoded)
    assert response.status == 200, response.text
    return time.perf_counter() - start


def measure_writes(client, person_ids, car_ids, generator):
    """Return the ratings stored per second by single PUTs, and by full batches."""

    def draw_rating():
        person, car = generator.choice(person_ids), generator.choice(car_ids)
        return {"person": person, "car": car, "score": generator.randrange(51) / 10}

    put_seconds, batch_seconds = [], []
    for _ in range(BATCH_COUNT):
        for _ in range(PUT_COUNT // BATCH_COUNT):
            rating = draw_rating()
            path = f"/api/people/{rating.pop('person')}/ratings/{rating.pop('car')}"
            put_seconds.append(time_request(client, "PUT", path, rating))
        batch = {"ratings": [draw_rating() for _ in range(MAX_BATCH_SIZE)]}
        batch_seconds.append(time_request(client, "POST", "/api/ratings", batch))
    return 1 / median(put_seconds), MAX_BATCH_SIZE / median(batch_seconds)


def measure_recommendations(client, person_ids):
    """Return the median seconds for a member, and for a visitor with the same ratings."""
    member_seconds, visitor_seconds = [], []
    for person_id in person_ids:
        cars = client.get(f"/api/people/{person_id}/ratings?limit=500").json()["items"]
        body = {"ratings": [{"car": car["id"], "score": car["score"]} for car in cars]}
        member_seconds.append(
            time_request(client, "GET", f"/api/people/{person_id}/recommendations")
        )
        visitor_seconds.append(time_request(client, "POST", "/api/session/recommendations", body))
    return median(member_seconds), median(visitor_seconds)


def measure_shape(name):
    generator = random.Random(0)
    with TemporaryDirectory() as directory, Site(Path(directory, "site")) as site:
        site.run_command("migrate")
        site.run_command("import_ratings", write_csv(SHAPES[name], Path(directory, "ratings.csv")))
        site.run_python(
            "from ratings.models import ApiToken\n"
            f"ApiToken.objects.create(name='b', can_write=True, digest='{hash_token(TOKEN)}')"
        )
        person_ids, car_ids = (
            [pk for (pk,) in site.execute_sql(f"SELECT id FROM {table} WHERE NOT is_sample")]
            for table in ("ratings_person", "ratings_car")
        )
        client = HttpClient(site.start_server().wait_for_port(), HEADERS)
        member, visitor = measure_recommendations(
            client, generator.sample(person_ids, PERSON_COUNT)
        )
        put_rate, batch_rate = measure_writes(client, person_ids, car_ids, generator)
    rates = f"{put_rate:,.0f}", f"{batch_rate:,.0f}", f"{batch_rate / put_rate:.0f}×"
    return name, *rates, f"{member * 1000:.1f} ms", f"{visitor * 1000:.1f} ms"


def main():
    header = ["Shape", "PUTs a second", "Batched ratings a second", "Ratio", "Member", "Visitor"]
    print_table("The API", header, map(measure_shape, ["small", "site"]))


if __name__ == "__main__":
    main()
