"""A club meeting: members rate from their phones while the live screen is open.

python -m benchmarks.room [--members N] [--seconds S]
"""

import random
import re
import statistics
import threading
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import shapes
from benchmarks.harness import print_table
from tests.support.sites import PASSWORD, HttpClient, Site

TAP_INTERVAL_SECONDS = 2
LIVE_INTERVAL_SECONDS = 3
CAR_COUNT = 30
FRAGMENT_HEADERS = {"X-Fragment": "1"}
KEEP_ALIVE_CLIENT_COUNT = 16


class Member:
    """Sends what rating.js sends: a write, then the refresh of My ratings."""

    def __init__(self, port, invitation_path, index):
        self.rng = random.Random(index)
        self.http = HttpClient(port)
        assert self.http.submit_form(invitation_path, name=f"Member {index}").status == 302
        self.person_id = int(re.search(r'data-member="(\d+)"', self.http.get("/me/").text)[1])
        self.http.headers, self.http.keep_alive = FRAGMENT_HEADERS, True
        self.expected_scores = {}

    def send_tap(self, car_ids):
        """Return the seconds until the acknowledgement, and until the end of the refresh."""
        car_id, score = self.rng.choice(car_ids), self.rng.randrange(6)
        timestamp = time.time_ns() // 10**6
        start = time.perf_counter()
        response = self.http.post(
            f"/cars/{car_id}/rate/", member=self.person_id, tapped=timestamp, score=score
        )
        save_seconds = time.perf_counter() - start
        assert response.status == 200, response
        assert int(response.json()["ack"]) == timestamp
        self.expected_scores[self.person_id, car_id] = score
        assert self.http.get("/me/").status == 200
        return save_seconds, time.perf_counter() - start


@contextmanager
def start_site(shape=None):
    """Yield a site with two workers, its port, and the ratings of `shape` if one is given."""
    with TemporaryDirectory() as directory, Site(Path(directory, "site")) as site:
        site.run_command("migrate")
        site.run_command("remove_sample")
        site.create_administrator()
        if shape:
            site.run_command("import_ratings", shapes.write_csv(shape, Path(directory, "in.csv")))
            site.run_command("recompute")
        else:
            rows = [f"Car {index},2020" for index in range(CAR_COUNT)]
            (path := Path(directory, "cars.csv")).write_text("\n".join(["car,year", *rows]))
            site.run_command("import_cars", path)
        yield site, site.start_server().wait_for_port()


def measure_room(member_count, duration_seconds):
    with start_site() as (site, port), ThreadPoolExecutor(member_count + 1) as pool:
        organiser = HttpClient(port)
        organiser.submit_form("/admin/login/", username="boss", password=PASSWORD)
        invitation_path = re.search(r"/join/\w+/", organiser.get("/admin/invite/").text)[0]
        members = [Member(port, invitation_path, index) for index in range(member_count)]
        car_ids = [pk for (pk,) in site.execute_sql("SELECT id FROM ratings_car")]
        stop_event = threading.Event()

        def run_member(member):
            """Tap on a fixed schedule. A tap's latency includes any delay in starting it."""
            samples = []
            due = time.perf_counter() + member.rng.uniform(0, TAP_INTERVAL_SECONDS)
            with closing(member.http):
                while not stop_event.wait(max(0, due - time.perf_counter())):
                    delay = time.perf_counter() - due
                    samples.append([delay + seconds for seconds in member.send_tap(car_ids)])
                    due += TAP_INTERVAL_SECONDS
            return samples

        def poll_live_screen():
            while not stop_event.wait(LIVE_INTERVAL_SECONDS):
                assert organiser.get("/club/live/").status == 200

        live_screen = pool.submit(poll_live_screen)
        futures = [pool.submit(run_member, member) for member in members]
        time.sleep(duration_seconds)
        stop_event.set()
        busy_samples = [sample for future in futures for sample in future.result()]
        live_screen.result()
        # Measured afterwards, on as much data as the room produced.
        idle_samples = []
        for member in members:
            time.sleep(0.02)
            with closing(member.http):
                member.http.get("/healthz")
                idle_samples.append(member.send_tap(car_ids))

        rows = site.execute_sql("SELECT person_id, car_id, score FROM ratings_rating")
        stored = {(person_id, car_id): score for person_id, car_id, score in rows}
        expected = {key: score for m in members for key, score in m.expected_scores.items()}
        assert stored == expected, "Stored ratings differ from the acknowledged ones"

    def build_row(label, column):
        idle = statistics.median(sample[column] for sample in idle_samples)
        busy = [sample[column] for sample in busy_samples]
        percentile_95 = statistics.quantiles(busy, n=20)[-1]
        times = [
            f"{1000 * value:.0f} ms" for value in (idle, statistics.median(busy), percentile_95)
        ]
        return [label, *times, f"{percentile_95 / idle:.1f}×"]

    print_table(
        f"{member_count} members tap every {TAP_INTERVAL_SECONDS} s: "
        f"{len(busy_samples):,} taps, none lost",
        ["Until", "Idle median", "Median", "95th percentile", "95th ÷ idle"],
        [build_row("Saved", 0), build_row("Refreshed", 1)],
    )


def measure_throughput(port, person_ids, client_count, duration_seconds):
    """Return the person pages per second that `client_count` keep-alive clients get."""
    deadline = time.monotonic() + duration_seconds

    def run_client(seed):
        rng, request_count = random.Random(seed), 0
        with closing(HttpClient(port, keep_alive=True)) as client:
            while time.monotonic() < deadline:
                assert client.get(f"/people/{rng.choice(person_ids)}/").status == 200
                request_count += 1
        return request_count

    start = time.monotonic()
    with ThreadPoolExecutor(client_count) as pool:
        return sum(pool.map(run_client, range(client_count))) / (time.monotonic() - start)


def measure_scaling(run_count, duration_seconds):
    with start_site(shapes.SHAPES["small"]) as (site, port):
        person_ids = [pk for (pk,) in site.execute_sql("SELECT id FROM ratings_person")]
        measure_throughput(port, person_ids, KEEP_ALIVE_CLIENT_COUNT, 1)

        def build_row(number):
            single, parallel = (
                measure_throughput(port, person_ids, client_count, duration_seconds)
                for client_count in (1, KEEP_ALIVE_CLIENT_COUNT)
            )
            return [number, f"{single:.0f}", f"{parallel:.0f}", f"{parallel / single:.2f}×"]

        print_table(
            "Person pages a second over keep-alive connections, in a club of 200",
            ["Run", "1 client", f"{KEEP_ALIVE_CLIENT_COUNT} clients", "Ratio"],
            map(build_row, range(1, run_count + 1)),
        )


def main(member_count=100, duration_seconds=40):
    measure_room(member_count, duration_seconds)
    measure_scaling(run_count=5, duration_seconds=duration_seconds / 10)


if __name__ == "__main__":
    parser = ArgumentParser("python -m benchmarks.room", description=__doc__)
    parser.add_argument("--members", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=40)
    options = parser.parse_args()
    main(options.members, options.seconds)
