"""A running site with data and clients, and the invariants that it must keep."""

import csv
import json
import math
import random
import re
import sqlite3
import zipfile
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import shapes
from benchmarks.faults.clients import API_TOKEN, AdminClient, BatchClient, RatingClient
from tests.support.postgres import PostgresServer, find_free_port
from tests.support.similarity_oracle import find_exact_neighbours
from tests.support.sites import HttpClient, Site

CREATE_API_TOKEN = f"""
from ratings.accounts.tokens import hash_token
from ratings.models import ApiToken
ApiToken.objects.create(name="faults", digest=hash_token({API_TOKEN!r}), can_write=True)
"""


class Scale(NamedTuple):
    person_count: int
    import_person_count: int
    load_seconds: int
    kill_count: int
    # The number of neighbour lists that are compared with the oracle.
    list_count: int


class RatingsFile(NamedTuple):
    """A CSV file in which every person's name starts with `name_prefix`."""

    path: Path
    name_prefix: str
    person_count: int
    rating_count: int


@contextmanager
def create_fixture(database, scale, seed, database_directory=None):
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="carsite-faults-")))
        postgres = None
        if database != "sqlite":
            postgres = stack.enter_context(PostgresServer(database_directory))
        data_directory = (database_directory or directory) / "site"
        site = stack.enter_context(Site(data_directory, postgres.url if postgres else ""))
        fixture = SiteFixture(site, postgres, directory, scale, seed)
        stack.callback(fixture.check_log)
        yield fixture


class SiteFixture:
    def __init__(self, site, postgres, input_directory, scale, seed):
        self.site, self.postgres, self.input_directory = site, postgres, input_directory
        self.scale, self.seed, self.rng = scale, seed, random.Random(seed)
        self.file_count = self.price = 0
        # Set while the database is unavailable, when the scheduler logs failed jobs.
        self.allows_job_failures = False
        site.run_command("migrate")
        site.create_administrator()
        site.run_python(CREATE_API_TOKEN)
        site.run_command("import_ratings", self.write_ratings_file(scale.person_count).path)
        site.run_command("recompute")
        self.person_ids = [pk for (pk,) in site.execute_sql("SELECT id FROM ratings_person")]
        ((self.initial_list_count,),) = site.execute_sql("SELECT count(*) FROM ratings_neighbours")
        cars = site.execute_sql("SELECT id, name FROM ratings_car")
        self.car_ids, self.car_names = zip(*cars, strict=True)
        self.port, self.servers = find_free_port(), []
        self.start_server()
        self.rating_clients = [RatingClient(self, index) for index in range(16)]
        self.admin_client, self.batch_client = AdminClient(self), BatchClient(self)
        self.bulk_clients = [self.admin_client, self.batch_client]

    def start_server(self):
        self.servers.append(self.site.start_server(self.port))
        self.servers[-1].wait_for_port()
        assert HttpClient(self.port).get("/").status == 200

    def write_ratings_file(self, person_count=None):
        self.file_count += 1
        prefix, path = f"File {self.file_count} ", self.input_directory / f"{self.file_count}.csv"
        person_count = person_count or self.scale.import_person_count
        shape = shapes.SHAPES["site"]._replace(people=person_count)
        text = shapes.write_csv(shape, path, self.seed + self.file_count).read_text()
        path.write_text(text.replace("Person ", prefix))
        return RatingsFile(path, prefix, person_count, text.count("\n") - 1)

    def is_imported(self, file):
        """Assert that `file` is imported completely or not at all, and return which."""
        (counts,) = self.site.execute_sql(
            "SELECT count(DISTINCT person.id), count(rating.id) FROM ratings_person person"
            " LEFT JOIN ratings_rating rating ON rating.person_id = person.id"
            f" WHERE person.name LIKE '{file.name_prefix}%'"
        )
        assert counts in [(0, 0), (file.person_count, file.rating_count)], f"{counts} of {file}"
        return counts != (0, 0)

    def import_for_undo(self):
        """Import a new file. Return it with the id of its history entry."""
        file = self.write_ratings_file()
        self.site.run_command("import_ratings", file.path)
        newest_entry, *_ = json.loads(self.site.run_command("history", "--json"))
        return file, newest_entry["id"]

    def write_price_file(self):
        """Write a file that gives every initial car the same new price, and a tag with it."""
        self.price += 1
        with (path := self.input_directory / f"prices {self.price}.csv").open("w") as file:
            rows = [(name, self.price, f"at {self.price}") for name in self.car_names]
            csv.writer(file).writerows([("car", "price", "tags"), *rows])
        return path

    def get_imported_price(self):
        """Assert that one price file is imported completely, and return its price."""
        rows = self.site.execute_sql(
            "SELECT DISTINCT price, tag.name FROM ratings_car car"
            " LEFT JOIN ratings_car_tags link ON link.car_id = car.id"
            " LEFT JOIN ratings_tag tag ON tag.id = link.tag_id"
            f" WHERE car.id <= {max(self.car_ids)}"
        )
        assert len(rows) == 1, f"Parts of several price files are stored: {rows}"
        ((price, tag),) = rows
        assert tag == (price and f"at {price:.0f}")
        return price

    def delete_hyperparameters(self):
        """Make both `recompute` and the running site fit them again."""
        self.site.execute_sql("DELETE FROM ratings_fittedweights")

    def list_daily_backups(self):
        return list(self.site.data_directory.glob("backups/daily-*.zip"))

    def list_temporary_directories(self):
        return list(self.site.data_directory.glob("**/.carsite-tmp-*"))

    def is_writing_ratings(self):
        if self.postgres:
            return self.site.execute_sql(
                "SELECT 1 FROM pg_locks"
                " WHERE relation = 'ratings_rating'::regclass AND mode = 'RowExclusiveLock'"
            )
        with closing(sqlite3.connect(self.site.database_file, timeout=0)) as probe:
            try:
                probe.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def load_ratings(self, condition=""):
        table = defaultdict(dict)
        query = f"SELECT person_id, car_id, round(score * 100) FROM ratings_rating {condition}"
        for person_id, car_id, hundredths in self.site.execute_sql(query):
            table[person_id][car_id] = Fraction(int(hundredths), 100)
        return table

    def check_stored_data(self):
        """Assert that every acknowledged write is stored, and that no operation is partial."""
        for client in [*self.rating_clients, *self.bulk_clients]:
            client.check_writes()
        self.get_imported_price()
        assert self.site.count_rows("ratings_fittedweights") <= 1
        ((list_count, run_count),) = self.site.execute_sql(
            "SELECT count(*), count(DISTINCT computed_at) FROM ratings_neighbours"
        )
        assert run_count == 1, f"Stored lists come from {run_count} runs of recompute"
        assert list_count >= self.initial_list_count, f"Only {list_count} lists are stored"
        for path in self.list_daily_backups():
            with zipfile.ZipFile(path) as archive:
                assert archive.testzip() is None, f"{path} is damaged"

    def check_recovery(self, list_count=2):
        """Also assert that writes succeed, and that sampled lists equal the oracle's."""
        self.check_stored_data()
        for client in self.rating_clients:
            assert client.send_write().status in (200, 201, 302)
        if not self.postgres:
            assert self.site.execute_sql("PRAGMA integrity_check") == [("ok",)]
        # The sample people are excluded from a site with this many ratings.
        table = self.load_ratings(
            "WHERE person_id IN (SELECT id FROM ratings_person WHERE NOT is_sample)"
        )
        client_ids = [client.person_id for client in self.rating_clients]
        for population in (client_ids, list(table)):
            for person_id in self.rng.sample(population, list_count // 2):
                self.check_neighbours(person_id, find_exact_neighbours(table, person_id))

    def check_neighbours(self, person_id, expected):
        # Repeated, to get a response from each worker.
        for _ in range(6):
            actual = HttpClient(self.port).get(f"/api/people/{person_id}/similar?limit=20").json()
            assert [other["id"] for other in actual] == [pk for pk, _ in expected], person_id
            for other, (_, pair) in zip(actual, expected, strict=True):
                assert other["shared"] == pair.shared
                assert math.isclose(other["euclidean"], pair.euclidean, rel_tol=1e-12)

    def check_log(self):
        for server in self.servers:
            for record in re.split(r"^\d{4}-\S+ \S+ ", server.stderr, flags=re.MULTILINE):
                is_expected = self.allows_job_failures and record.startswith("Job ")
                assert is_expected or "Traceback" not in record, record[-5000:]

    def describe_writes(self):
        rating_count = sum(client.acknowledged_count for client in self.rating_clients)
        return (
            f"{rating_count:,} ratings, {self.batch_client.acknowledged_count:,} API batches and "
            f"{len(self.admin_client.added_names)} cars with photos acknowledged, none lost"
        )
