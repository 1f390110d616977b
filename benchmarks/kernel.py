"""Everyone's top 20 against the fastest peers: `python -m benchmarks.kernel [SHAPE...]`.

The peers compute cosine similarity, their fastest measure, on the same number of threads, from the
sparse format that each prefers. Our time includes rearranging the ratings for the kernel.
"""

import os
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import similaripy
from implicit.nearest_neighbours import all_pairs_knn, normalize
from scipy.sparse import csc_matrix

from benchmarks.harness import print_table, run_command, run_python
from benchmarks.shapes import SHAPES, generate, write_csv
from ratings.constants import SCORE_SCALE
from ratings.engine.data.matrix import MISSING_INDEX, RatingMatrix
from ratings.engine.knn.search import find_top_k
from ratings.engine.measures import Measure
from ratings.similarity import DEFAULT_NEIGHBOUR_COUNT

DEFAULT_SHAPES = ["site", "wide", "dense", "sparse", "large"]
# With more people than this, the peer gets a random sample of rows and its time is extrapolated.
MAX_PEER_ROW_COUNT = 100_000
SAMPLED_ROW_COUNT = 5000
VERIFIED_ROW_COUNT = 100
# The peers list each person as their own nearest neighbour.
PEER_LIMIT = DEFAULT_NEIGHBOUR_COUNT + 1
MAX_REPEAT_COUNT, REPEAT_SECONDS = 9, 5

SIMILARIPY_SCRIPT = """
import sys
import pandas, scipy.sparse, similaripy
table = pandas.read_csv(sys.argv[1])
people, cars = table["person"].factorize()[0], table["car"].factorize()[0]
ratings = scipy.sparse.csr_matrix((table["rating"].to_numpy("float32"), (people, cars)))
similaripy.cosine(ratings, k=int(sys.argv[2]), num_threads=int(sys.argv[3]), verbose=False)
"""


def measure_best_times(function):
    """Return the least wall and CPU seconds over the runs that start within `REPEAT_SECONDS`."""
    times, deadline = [], time.perf_counter() + REPEAT_SECONDS
    while len(times) < MAX_REPEAT_COUNT and time.perf_counter() < deadline:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        function()
        times.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    return np.min(times, axis=0)


def time_carsite(matrix):
    results = {}
    times = measure_best_times(
        lambda: results.update(
            top_k=find_top_k(matrix, None, Measure.MATCH, DEFAULT_NEIGHBOUR_COUNT)
        )
    )
    verify_lists(matrix, results["top_k"])
    return times


def time_peers(matrix):
    """Return the times of similaripy and, unless rows are sampled, of implicit."""
    person_count, thread_count = len(matrix.person_ids), os.process_cpu_count()
    columns = matrix.scores / SCORE_SCALE, matrix.person_indices, np.append(0, matrix.column_ends)
    ratings = csc_matrix(columns).tocsr()
    float32_ratings = ratings.astype(np.float32)

    def time_similaripy(rows):
        options = {"k": PEER_LIMIT, "num_threads": thread_count, "verbose": False}
        return measure_best_times(
            lambda: similaripy.cosine(float32_ratings, target_rows=rows, **options)
        )

    if person_count > MAX_PEER_ROW_COUNT:
        rows = np.sort(
            np.random.default_rng(0).choice(person_count, SAMPLED_ROW_COUNT, replace=False)
        )
        setup_times = time_similaripy(rows[:1])
        return [setup_times + (time_similaripy(rows) - setup_times) * person_count / len(rows)]
    with np.errstate(invalid="ignore"):
        transposed = normalize(ratings).T.tocsr()
    options = {"num_threads": thread_count, "show_progress": False}
    return [
        time_similaripy(None),
        measure_best_times(lambda: all_pairs_knn(transposed, PEER_LIMIT, **options)),
    ]


def compute_difference(overlap_count, ssd, first_moments, second_moments, car_count):
    """Return D in squared hundredths from its definition, for fractions or for float arrays."""
    means, variances = [], []
    for count, total, square_sum in first_moments, second_moments:
        means.append((total + 200 + 400) / (count + 2))
        variances.append((square_sum + 200**2 + 400**2) / (count + 2) - means[-1] ** 2)
    expected = (means[0] - means[1]) ** 2 + sum(variances) / 2 + 100**2
    imputed_count = np.minimum(10, car_count - overlap_count)
    if not imputed_count.ndim:
        imputed_count = int(imputed_count)
    return (ssd + expected * imputed_count) / (overlap_count + imputed_count)


def verify_lists(matrix, top_k):
    """Compare a sample of the lists with the definition of `match`, in exact fractions."""
    person_count, car_count = len(matrix.person_ids), len(matrix.car_ids)
    car_indices, scores = np.arange(car_count).repeat(matrix.counts), matrix.scores.astype(float)
    moments = np.array([np.bincount(matrix.person_indices, scores**power) for power in range(3)])
    for person in np.random.default_rng(0).permutation(person_count)[:VERIFIED_ROW_COUNT]:
        counts, ssds = np.zeros((2, person_count), np.int64)
        for entry in np.flatnonzero(matrix.person_indices == person):
            indices, column_scores = matrix.get_column(car_indices[entry])
            counts[indices] += 1
            ssds[indices] += (column_scores.astype(np.int64) - matrix.scores[entry]) ** 2
        counts[person] = 0
        estimates = compute_difference(counts, ssds, moments[:, person], moments, car_count)
        cutoff = np.sort(estimates[counts > 0])[:DEFAULT_NEIGHBOUR_COUNT].max(initial=0) + 1e-6
        candidates = []
        for index in np.flatnonzero((counts > 0) & (estimates <= cutoff)).tolist():
            count, ssd = int(counts[index]), int(ssds[index])
            pair_moments = (map(Fraction, moments[:, row]) for row in (person, index))
            candidates.append(
                (compute_difference(count, ssd, *pair_moments, car_count), -count, index, ssd)
            )
        expected = [[index, -count, ssd] for _, count, index, ssd in sorted(candidates)]
        arrays = top_k.neighbour_indices, top_k.overlap_counts, top_k.ssds
        entries = np.column_stack([array[person] for array in arrays]).tolist()
        if [entry for entry in entries if entry[0] != MISSING_INDEX] != expected[
            :DEFAULT_NEIGHBOUR_COUNT
        ]:
            raise AssertionError(f"The list of person index {person} differs from the definition.")


def build_matrix(shape_name):
    person_ids, car_ids, scores = generate(SHAPES[shape_name])
    return RatingMatrix.from_coo(person_ids, car_ids, (scores * SCORE_SCALE).round())


def benchmark_shape(shape_name):
    matrix = build_matrix(shape_name)
    own_times, peer_times = time_carsite(matrix), time_peers(matrix)
    cells = [f"{wall_seconds:.3f} s" for wall_seconds, _ in (own_times, *peer_times)]
    if len(peer_times) == 1:
        shape_name += f" (peer on {SAMPLED_ROW_COUNT:,} rows, scaled)"
        cells.append("not run")
    return [
        shape_name,
        *cells,
        *(f"{ratio:.1f}×" for ratio in np.min(peer_times, axis=0) / own_times),
    ]


def benchmark_commands():
    with tempfile.TemporaryDirectory() as directory:
        path = write_csv(SHAPES["site"], Path(directory) / "ratings.csv")
        run_command(path.parent, "migrate")
        run_command(path.parent, "import_ratings", path)
        own_run = min(run_command(path.parent, "recompute") for _ in range(3))
        script = ["-c", SIMILARIPY_SCRIPT, path, PEER_LIMIT, os.process_cpu_count()]
        peer_run = min(run_python(script) for _ in range(2))
    for name, result in ("`manage.py recompute`", own_run), ("similaripy script", peer_run):
        ratio = peer_run.seconds / result.seconds
        yield name, f"{result.seconds:.2f} s", f"{result.megabytes:.0f} MB", f"{ratio:.1f}×"


def main(shape_names=DEFAULT_SHAPES):
    for shape_name in "small", "sparse":  # Compiles both kernels before anything is timed.
        find_top_k(build_matrix(shape_name), None, Measure.MATCH, 1)
    print_table(
        f"Everyone's top {DEFAULT_NEIGHBOUR_COUNT} from arrays, on {os.process_cpu_count()} cores",
        ["Shape", "carsite", "similaripy", "implicit", "Against the faster", "… in CPU time"],
        map(benchmark_shape, shape_names),
    )
    if shape_names == DEFAULT_SHAPES:
        print_table(
            "The whole job on site, from start to exit",
            ["Program", "Time", "Peak memory", "Speed"],
            benchmark_commands(),
        )


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT_SHAPES)
