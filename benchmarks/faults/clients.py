"""HTTP clients that write and read, and record which writes the site acknowledged."""

import io
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException

from PIL import Image

from tests.support.sites import PASSWORD, HttpClient

API_TOKEN = "for a temporary site"
API_HEADERS = {"Authorization": f"Bearer {API_TOKEN}", "Content-Type": "application/json"}
NO_RESPONSE = 0
SUCCESS_STATUSES = (200, 201, 302)
MAX_TRAFFIC_SECONDS = 600
BULK_WRITE_INTERVAL_SECONDS = 0.3


class Client:
    def __init__(self, fixture, name):
        self.fixture, self.rng = fixture, random.Random(f"{fixture.seed} {name}")
        self.http = HttpClient(fixture.port)
        self.status_counts, self.latencies = Counter(), []
        self.acknowledged_count = 0

    def send_request(self, method, *arguments, **fields):
        """Call `method` of `self.http`. Return None if the connection fails."""
        start = time.perf_counter()
        try:
            response = method(*arguments, **fields)
        except OSError, HTTPException:
            response = None
            time.sleep(0.05)
        self.status_counts[response.status if response else NO_RESPONSE] += 1
        self.latencies.append(time.perf_counter() - start)
        return response


class RatingClient(Client):
    """Rates as one person: as a member with a note if `index` is even, else through the API."""

    def __init__(self, fixture, index):
        super().__init__(fixture, index)
        name = f"Client {index}"
        assert self.http.submit_form("/join/", name=name).status == 302
        query = f"SELECT id FROM ratings_person WHERE name = '{name}'"
        ((self.person_id,),) = fixture.site.execute_sql(query)
        self.is_member = index % 2 == 0
        if not self.is_member:
            self.http = HttpClient(fixture.port, API_HEADERS)
        # For each car, the scores in hundredths that may be stored: the last acknowledged one,
        # and any later one that got no acknowledgement. None means no rating.
        self.possible_scores = {}

    def send_write(self):
        car_id, score = self.rng.choice(self.fixture.car_ids), self.rng.randrange(501)
        self.possible_scores.setdefault(car_id, {None}).add(score)
        if self.is_member:
            fields = {"score": score / 100, "note": f"Worth {score}"}
            response = self.send_request(self.http.post, f"/cars/{car_id}/rate/", **fields)
        else:
            path = f"/api/people/{self.person_id}/ratings/{car_id}"
            body = json.dumps({"score": score / 100})
            response = self.send_request(self.http.request, "PUT", path, body)
        if response and response.status in SUCCESS_STATUSES:
            self.possible_scores[car_id] = {score}
            self.acknowledged_count += 1
        return response

    def send_read(self):
        other_id = self.rng.choice(self.fixture.person_ids)
        paths = [
            "/",
            "/cars/",
            "/club/",
            f"/cars/{self.rng.choice(self.fixture.car_ids)}/",
            f"/people/{self.person_id}/",
            f"/people/{self.person_id}/compare/{other_id}/",
            f"/api/people/{other_id}/similar?limit=20",
            f"/api/people/{self.person_id}/recommendations?limit=10",
        ]
        return self.send_request(self.http.get, self.rng.choice(paths))

    def check_writes(self):
        stored = self.fixture.load_ratings(f"WHERE person_id = {self.person_id}")[self.person_id]
        for car_id in stored.keys() | self.possible_scores.keys():
            actual = int(stored[car_id] * 100) if car_id in stored else None
            expected = self.possible_scores.get(car_id, {None})
            assert actual in expected, (
                f"Person {self.person_id}, car {car_id}: {actual} is not in {expected}"
            )
        if self.is_member:
            query = f"SELECT note, score FROM ratings_rating WHERE person_id = {self.person_id}"
            for note, score in self.fixture.site.execute_sql(query):
                assert note == f"Worth {round(score * 100)}", f"Note {note!r} has score {score}"


class BatchClient(Client):
    """Sends `POST /api/ratings` batches that give one score to every car, for three people."""

    EXTERNAL_IDS = ("batch-a", "batch-b", "batch-c")

    def __init__(self, fixture):
        super().__init__(fixture, "batches")
        self.http = HttpClient(fixture.port, API_HEADERS)
        self.possible_scores = {None}

    def send_write(self):
        score = self.rng.randrange(501)
        self.possible_scores.add(score)
        ratings = [
            {"person": f"ext:{external_id}", "car": car_id, "score": score / 100}
            for external_id in self.EXTERNAL_IDS
            for car_id in self.fixture.car_ids
        ]
        body = json.dumps({"ratings": ratings})
        response = self.send_request(self.http.request, "POST", "/api/ratings", body)
        if response and response.status in SUCCESS_STATUSES:
            self.possible_scores = {score}
            self.acknowledged_count += 1

    def send_read(self):
        time.sleep(BULK_WRITE_INTERVAL_SECONDS)

    def check_writes(self):
        groups = self.fixture.site.execute_sql(
            "SELECT round(score * 100), count(*) FROM ratings_rating"
            " JOIN ratings_person person ON person.id = person_id"
            f" WHERE external_id IN {self.EXTERNAL_IDS} GROUP BY 1"
        )
        batch_size = len(self.EXTERNAL_IDS) * len(self.fixture.car_ids)
        expected = [
            [] if score is None else [(score, batch_size)] for score in self.possible_scores
        ]
        assert groups in expected, f"(score, count) is {groups}; expected one of {expected}"


class AdminClient(Client):
    """Adds cars in the admin, each with a year, two tags and a photo."""

    def __init__(self, fixture):
        super().__init__(fixture, "admin")
        response = self.http.submit_form("/admin/login/", username="boss", password=PASSWORD)
        assert response.status == 302
        self.attempt_count, self.added_names = 0, set()

    def send_write(self):
        self.attempt_count += 1
        name, photo = f"Added {self.attempt_count}", io.BytesIO()
        Image.frombytes("RGB", (160, 120), self.rng.randbytes(160 * 120 * 3)).save(photo, "JPEG")
        photo.seek(0)
        response = self.send_request(
            self.http.post_multipart,
            "/admin/ratings/car/add/",
            name=name,
            year=2020,
            tag_names=f"added, type {self.attempt_count % 7}",
            new_photo=photo,
        )
        if response and response.status == 302:
            self.added_names.add(name)
        assert not response or response.status != 200, f"The form for {name} was rejected"

    def send_read(self):
        self.send_request(self.http.get, "/cars/?tag=added")
        time.sleep(BULK_WRITE_INTERVAL_SECONDS)

    def check_writes(self):
        cars = self.fixture.site.execute_sql(
            "SELECT name, year, (SELECT count(*) FROM ratings_car_tags WHERE car_id = car.id),"
            " image FROM ratings_car car LEFT JOIN ratings_photo photo ON photo.car_id = car.id"
            " WHERE name LIKE 'Added %'"
        )
        missing_names = self.added_names - {name for name, *_ in cars}
        assert not missing_names, f"Acknowledged cars are missing: {missing_names}"
        for name, year, tag_count, image in cars:
            assert (year, tag_count, bool(image)) == (2020, 2, True), f"{name} is incomplete"
            Image.open(io.BytesIO(image)).load()


@contextmanager
def generate_traffic(clients, allowed_statuses=()):
    """Run the clients continuously. Any error status outside `allowed_statuses` fails."""
    stop_event, deadline = threading.Event(), time.monotonic() + MAX_TRAFFIC_SECONDS
    initial_counts = count_statuses(clients)

    def run_client(client):
        while not stop_event.is_set() and time.monotonic() < deadline:
            client.send_write()
            client.send_read()

    with ThreadPoolExecutor(len(clients)) as pool:
        futures = [pool.submit(run_client, client) for client in clients]
        try:
            yield
        finally:
            stop_event.set()
    for future in futures:
        future.result()
    counts = count_statuses(clients) - initial_counts
    assert counts.keys() <= {*SUCCESS_STATUSES, *allowed_statuses}, f"Statuses: {dict(counts)}"


def count_statuses(clients):
    return sum((client.status_counts for client in clients), Counter())
