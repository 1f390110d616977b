"""One person's top ten at a million ratings, beside LensKit's `UserKNNScorer`.

Both start from ratings in memory. LensKit needs Python 3.12.5 or later and PyTorch, so it runs in
an environment of its own: `pip install lenskit` there, and pass its Python as --lenskit-python.
"""

import json
import subprocess
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from benchmarks import harness, shapes
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import RatingMatrix
from ratings.engine.gaussian_process.fitting import fit_prior
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import GaussianProcessPrior
from ratings.engine.ranking.top_n import recommend_top_n

PEER_SCRIPT = Path(__file__).with_name("lenskit_peer.py")
SAMPLE_SIZE, REPEAT_COUNT = 100, 3


def main(lenskit_python: Path | None = None) -> None:
    harness.print_table(
        f"One person's top ten and reasons: median of {SAMPLE_SIZE} people, best of {REPEAT_COUNT}",
        ["Shape", "carsite", "LensKit", "Ratio", "Most active person", "Added after a write"],
        (_measure_shape(shape, lenskit_python) for shape in ("site", "wide")),
    )
    if not lenskit_python:
        print("\nLensKit was skipped. To include it, pass its Python as --lenskit-python.")


def _measure_shape(shape: str, lenskit_python: Path | None) -> list[str]:
    people, cars, scores = shapes.generate(shapes.SHAPES[shape])
    ratings = RatingTriples(people, cars, (scores * 100).round().astype(np.int16))
    prior = fit_prior(RatingMatrix.from_coo(*ratings).reserve_capacity())
    sample = np.random.default_rng(0).choice(prior.matrix.person_ids, SAMPLE_SIZE, replace=False)

    def time_top_ten(person_id):
        (row,) = ratings.iter_by_person(np.array([person_id]))
        return harness.measure_best_seconds(
            REPEAT_COUNT, lambda: recommend_top_n(GaussianProcessPosterior(prior, *row), 10)
        )

    def update_prior():
        GaussianProcessPrior.build(prior.matrix.replace_rating(0, 0, 250), previous=prior)

    median = np.median([time_top_ten(person_id) for person_id in sample])
    extremes = (
        time_top_ten(np.bincount(people).argmax()),
        harness.measure_best_seconds(REPEAT_COUNT, update_prior),
    )
    peer_cells = ["skipped", ""]
    if lenskit_python:
        peer = _time_lenskit(lenskit_python, people=people, cars=cars, scores=scores, sample=sample)
        peer_cells = [_format_duration(peer), f"{peer / median:.1f}×"]
    return [shape, _format_duration(median), *peer_cells, *map(_format_duration, extremes)]


def _time_lenskit(python: Path, **arrays: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "ratings.npz")
        np.savez(path, repeats=REPEAT_COUNT, **arrays)
        # -I keeps the modules of benchmarks/ from shadowing the peer's.
        output = subprocess.check_output([python, "-I", PEER_SCRIPT, path])
    return np.median(json.loads(output.splitlines()[-1]))


def _format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--lenskit-python", type=Path, metavar="PYTHON")
    main(parser.parse_args().lenskit_python)
