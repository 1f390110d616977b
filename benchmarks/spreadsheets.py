"""Import and export, as whole commands, against a bare `executemany` of the same rows.

python -m benchmarks.spreadsheets [SHAPE...] [--no-xlsx]; the default is `site`, then `large`.
"""

import argparse
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks import harness, shapes
from carsite import configuration

# A workbook of ten million ratings takes minutes.
MAX_XLSX_RATING_COUNT = 2_000_000


def time_bare_insert(site: Path, shape: shapes.Shape) -> tuple[int, float]:
    """Return the number of ratings, and the seconds that SQLite needs to insert prepared rows."""
    person, car, score = shapes.generate(shape)
    first_id = 100  # Past the article's people and cars.
    ratings = list(
        zip((person + first_id).tolist(), (car + first_id).tolist(), score.tolist(), strict=True)
    )
    name_rows = {
        model_name: [
            (first_id + n, f"{model_name.title()} {n}", f"{model_name} {n}", f"{model_name} {n}")
            for n in range(count)
        ]
        for model_name, count in [("person", shape.people), ("car", shape.cars)]
    }

    def insert_rows() -> None:
        with database:
            for model_name, rows in name_rows.items():
                columns = f"ratings_{model_name} (id, name, key, search)"
                database.executemany(f"INSERT INTO {columns} VALUES (?, ?, ?, ?)", rows)
            columns = "ratings_rating (person_id, car_id, score)"
            database.executemany(f"INSERT INTO {columns} VALUES (?, ?, ?)", ratings)

    with closing(sqlite3.connect(site / "carsite.sqlite3")) as database:
        # The site's own cache and journal, without which SQLite would be slower.
        database.executescript(
            configuration.build_sqlite_settings(site / "carsite.sqlite3")["OPTIONS"]["init_command"]
        )
        return len(ratings), harness.measure_seconds(insert_rows)


def measure_shape(
    shape: shapes.Shape, directory: Path, xlsx: bool
) -> Iterator[tuple[str, harness.ProcessUsage]]:
    def create_site(name: str) -> Path:
        harness.run_command(directory / name, "migrate")
        return directory / name

    source, book = shapes.write_csv(shape, directory / "in.csv"), directory / "out.xlsx"
    count, seconds = time_bare_insert(create_site("bare"), shape)
    yield f"bare `executemany` of {count:,} ratings", harness.ProcessUsage(seconds, 0)
    site = create_site("site")
    yield "import CSV", harness.run_command(site, "import_ratings", source)
    yield "import it again", harness.run_command(site, "import_ratings", source)
    yield "export CSV", harness.run_command(site, "export_ratings", directory / "out.csv")
    if xlsx and count <= MAX_XLSX_RATING_COUNT:
        yield "export XLSX", harness.run_command(site, "export_ratings", book)
        yield "import XLSX", harness.run_command(create_site("other"), "import_ratings", book)


def generate_rows(names: Sequence[str], xlsx: bool) -> Iterator[list[str]]:
    first: dict[int, float] = {}
    for name in names:
        bare = 0.0
        with tempfile.TemporaryDirectory() as directory:
            for index, (job, run) in enumerate(
                measure_shape(shapes.SHAPES[name], Path(directory), xlsx)
            ):
                bare = bare or run.seconds
                ratios = [run.seconds / bare, run.seconds / first.setdefault(index, run.seconds)]
                memory = f"{run.megabytes:.0f}" if run.megabytes else ""
                yield [
                    name,
                    job,
                    f"{run.seconds:.1f}",
                    *(f"{ratio:.1f}×" for ratio in ratios),
                    memory,
                ]


def main(names: Sequence[str] = ("site", "large"), xlsx: bool = True) -> None:
    header = ["Shape", "Job", "Seconds", "Against bare", f"Against {names[0]}", "Peak MB"]
    harness.print_table("Spreadsheets, on SQLite", header, generate_rows(names, xlsx))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["site", "large"])
    parser.add_argument("--no-xlsx", action="store_true")
    arguments = parser.parse_args()
    main(arguments.shapes, not arguments.no_xlsx)
