"""The cost of the undo history, as whole commands: imports, a deletion, and the undo of each.

python -m benchmarks.history [SHAPE]; the default is `site`.
"""

import argparse
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import harness, shapes

DELETE_MOST_RATED_CAR = """
from ratings.models import Car
from ratings.services import deletion
deletion.delete_cars(Car.objects.filter(name="Car 0"))
"""
LATEST_ENTRY = """
SELECT id, length(row_changes) + length(rating_upserts) FROM ratings_changeset ORDER BY id DESC
"""


def write_changed_csv(source: Path, path: Path) -> Path:
    """Copy `source` with a different score in every row."""
    header, *lines = source.read_text().splitlines()
    rows = (line.rpartition(",") for line in lines)
    changed = (f"{pair},{(float(score) + 0.05) % 5:.2f}" for pair, _comma, score in rows)
    path.write_text("\n".join([header, *changed]))
    return path


def measure_operations(shape: shapes.Shape, directory: Path) -> Iterator[list[str]]:
    site, first = directory / "site", shapes.write_csv(shape, directory / "first.csv")
    second = write_changed_csv(first, directory / "second.csv")
    operations = {
        "import into an empty site": ["import_ratings", first],
        "import that changes every rating": ["import_ratings", second],
        "delete the most rated car": ["shell", "--no-imports", "-c", DELETE_MOST_RATED_CAR],
    }
    harness.run_command(site, "migrate")
    entries = []
    for label, arguments in operations.items():
        run = harness.run_command(site, *arguments)
        with closing(sqlite3.connect(site / "carsite.sqlite3")) as database:
            entries.append((label, run, *database.execute(LATEST_ENTRY).fetchone()))
    for label, run, entry_id, byte_count in reversed(entries):
        undo = harness.run_command(site, "undo", entry_id)
        figures = run.seconds, byte_count / 10**6, undo.seconds
        yield [label, *(f"{figure:.1f}" for figure in figures), f"{undo.megabytes:.0f}"]


def main(shape_name: str = "site") -> None:
    header = ["Operation", "Seconds", "Entry MB", "Undo seconds", "Undo peak MB"]
    with tempfile.TemporaryDirectory() as directory:
        rows = measure_operations(shapes.SHAPES[shape_name], Path(directory))
        harness.print_table(f"Undo history, shape {shape_name}, on SQLite", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", nargs="?", default="site", choices=shapes.SHAPES)
    main(parser.parse_args().shape)
