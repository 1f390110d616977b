"""All the benchmarks, or some: make bench ARGS="[FILE] [--only NAME...]"."""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks import accuracy, api, history, kernel, lenskit_speed, pages, room, spreadsheets
from ratings.exceptions import UserError

BENCHMARKS = {
    "kernel": lambda arguments: kernel.main(),
    "accuracy": accuracy.main,
    "lenskit": lambda arguments: lenskit_speed.main(arguments.lenskit_python),
    "sheets": lambda arguments: spreadsheets.main(),
    "pages": lambda arguments: pages.main(),
    "api": lambda arguments: api.main(),
    "history": lambda arguments: history.main(),
    "room": lambda arguments: room.main(),
    "postgres": lambda arguments: pages.main(["site"], on_postgres=True),
}

parser = ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
parser.add_argument("--lenskit-python", type=Path, metavar="PYTHON", help="one that has LensKit")
accuracy.add_arguments(parser)
arguments = parser.parse_args()
try:
    for name in arguments.only:
        BENCHMARKS[name](arguments)
except UserError as error:
    parser.exit(1, f"{error}\n")
