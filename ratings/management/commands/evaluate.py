from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from ratings import snapshot, spreadsheets
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import RatingMatrix
from ratings.engine.evaluation.metrics import RANDOM_NEIGHBOUR
from ratings.engine.evaluation.runner import EvaluationReport, EvaluationResult, evaluate_holdout
from ratings.engine.evaluation.splitting import split_holdout
from ratings.engine.gaussian_process.prior import NO_TAGS
from ratings.exceptions import UserError
from ratings.management import base
from ratings.models import Car, Person
from ratings.spreadsheets.evaluation_data import NamedSplit, NameIndex, read_split, read_tags
from ratings.utils.formatting import UNDEFINED_PLACEHOLDER, format_fixed, format_percent

FILE_OPTIONS = {
    "train": "fit to this file instead of the site's database",
    "test": "the ratings to predict; required with --train",
    "cars": "read the cars' tags from this file, as import_cars does",
    "predictions": "write person,car,predicted here for every test rating",
    "lists": "write person,rank,car here: the top ten of everyone with a test rating",
}
OUTPUT_OPTIONS = ["predictions", "lists"]
SIGNIFICANT_Z_SCORE = 2


class Command(base.Command):
    help = "Hold out some ratings, predict them, and compare the result with plain averages."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name, text in FILE_OPTIONS.items():
            parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=text)
        parser.add_argument("--ranges", action="store_true", help="add low,high to --predictions")
        parser.add_argument(
            "--seed",
            type=_parse_seed,
            default=0,
            metavar="N",
            help="the seed of the split and of the samples (default: %(default)s)",
        )
        spreadsheets.add_reading_arguments(parser)

    def handle(self, seed: int, ranges: bool, **options: Any) -> None:
        paths = {name: Path(options[name]) for name in FILE_OPTIONS if options[name]}
        _validate_paths(paths)
        data, tags = self.load_data(paths, seed, options)
        counts = {name: len(ratings.scores) for name, ratings in data.split._asdict().items()}
        if not all(counts.values()):
            message = _(
                "Cannot evaluate: the training set has %(train)d ratings and the test set has "
                "%(test)d; each needs at least 1."
            )
            raise UserError(message % counts, code="too_few_ratings")
        with self.show_progress(_("Predicting the hidden ratings")) as progress:
            result = evaluate_holdout(
                data.split,
                seed,
                tags,
                predict_all="predictions" in paths,
                list_all="lists" in paths,
                progress=progress,
            )
        self.stdout.write(_("Known ratings: %(train)d. Hidden ratings: %(test)d.") % counts)
        self.print_report(result.report, len(result.predictions))
        if "predictions" in paths:
            header = ["person", "car", "predicted", *["low", "high"] * ranges]
            rows = ([row[name] for name in header] for row in _iter_predictions(result, data))
            spreadsheets.write_file(paths["predictions"], header, rows)
        if "lists" in paths:
            header = ["person", "rank", "car"]
            spreadsheets.write_file(paths["lists"], header, _iter_list_rows(result, data))

    def load_data(
        self, paths: dict[str, Path], seed: int, options: dict[str, Any]
    ) -> tuple[NamedSplit, RatingMatrix]:
        """Return the split with its names, and the tags."""
        if "train" in paths:
            import_options = spreadsheets.ImportOptions.from_mapping(options)
            data, tags = read_split(paths["train"], paths["test"], import_options), NO_TAGS
        else:
            prior = snapshot.get_prior()
            split, tags = split_holdout(RatingTriples.from_matrix(prior.matrix), seed), prior.tags
            # Names are needed only to read or write a file.
            people, cars = (
                NameIndex(model.objects.order_by().values_list("pk", "name") if paths else ())
                for model in (Person, Car)
            )
            data = NamedSplit(split, people, cars)
        if data.duplicate_count:
            message = _("Ratings left out of training because the test file has them: %(count)d.")
            self.print_notice(message % {"count": data.duplicate_count})
        if "cars" in paths:
            tags = read_tags(paths["cars"], data.cars)
            if not np.isin(tags.car_ids, data.split.train.cars).any():
                self.print_notice(
                    _("No rated car has a tag in %(file)s.") % {"file": paths["cars"]}
                )
        return data, tags

    def print_report(self, report: EvaluationReport, prediction_count: int) -> None:
        write = self.stdout.write
        labels = {
            "recommendations": _("Recommendations"),
            "weighted_mean": _("Euclidean-weighted mean"),
            "car_average": _("Car average"),
            "most_rated": _("Most popular"),
            RANDOM_NEIGHBOUR: _("anyone"),
        }
        if report.sample_size < report.person_count:
            message = _(
                "People in the random sample: %(sampled)d of %(people)d. "
                "Hidden ratings predicted: %(tested)d."
            )
            counts = {"sampled": report.sample_size, "people": report.person_count}
            write(message % (counts | {"tested": prediction_count}))

        write("\n" + _("Error on the hidden ratings, in points (lower is better):"))
        rows = [
            [labels[name], format_fixed(rmse, 4), format_fixed(mae, 4), format_percent(coverage)]
            for name, (rmse, mae, coverage) in report.errors.items()
        ]
        self.print_table([_("Method"), "RMSE", "MAE", _("Coverage")], rows, "<>>>")
        message = _("Hidden ratings inside their range, which should hold four in five: %(share)s.")
        write(message % {"share": format_percent(report.interval_coverage)})

        write("\n" + _("How often the top ten holds a hidden favourite, a car rated 4 or more:"))
        rows = [[labels[name], *map(_format_rate, rates)] for name, rates in report.lists.items()]
        self.print_table([_("Method"), _("Hit rate"), _("Disliked")], rows, "<>>")
        write(_("Disliked: of the listed cars with a hidden rating, those rated under 3."))

        write(
            "\n" + _("How far the ten nearest people are from a hidden rating (lower is better):")
        )
        rows = [
            [labels.get(name, name), format_fixed(rms_difference, 3), str(count)]
            for name, (rms_difference, count) in report.neighbour_errors.items()
        ]
        self.print_table([_("Neighbours"), _("Typical gap"), _("Comparisons")], rows, "<>>")

        if report.neighbour_recall:
            write("\n" + _("The five truly closest people, sought with half the ratings hidden:"))
            rows = [
                [labels.get(name, name), format_percent(recall)]
                for name, recall in report.neighbour_recall.items()
            ]
            self.print_table([_("Neighbours"), _("Share found")], rows, "<>")
        else:
            write(
                "\n" + _("Too few people have rated nearly every car to tell the true neighbours.")
            )
        write("\n" + _format_conclusion(report))


def _parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected an integer of 0 or more; got {text!r}")
    return int(text)


def _validate_paths(paths: dict[str, Path]) -> None:
    if ("train" in paths) != ("test" in paths):
        message = _("Give both --train and --test, or neither to use the site's ratings.")
        raise UserError(message, code="incomplete_split")
    for output, other in product(OUTPUT_OPTIONS, paths):
        if (
            output != other
            and output in paths
            and paths[output].resolve() == paths[other].resolve()
        ):
            message = _("--%(output)s and --%(other)s are the same path: %(path)s.")
            values = {"output": output, "other": other, "path": paths[output]}
            raise UserError(message % values, code="same_path")


def _iter_predictions(result: EvaluationResult, data: NamedSplit) -> Iterator[dict[str, Any]]:
    people, cars = data.people.names, data.cars.names
    columns = result.test.people, result.test.cars, *result.predictions.round(6).T
    for person_id, car_id, predicted, low, high in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        if person_id in people and car_id in cars:
            names = {"person": people[person_id], "car": cars[car_id]}
            yield names | {"predicted": predicted, "low": low, "high": high}


def _iter_list_rows(result: EvaluationResult, data: NamedSplit) -> Iterator[list[Any]]:
    people, cars = data.people.names, data.cars.names
    for person_id, car_ids in result.top_lists.items():
        for rank, car_id in enumerate(car_ids.tolist(), 1):
            if person_id in people and car_id in cars:
                yield [people[person_id], rank, cars[car_id]]


def _format_rate(rate: float | None) -> str:
    return UNDEFINED_PLACEHOLDER if rate is None else format_percent(rate)


def _format_conclusion(report: EvaluationReport) -> str:
    if report.z_score is None:
        return _("Too few people to tell whether the recommendations beat plain averages.")
    if report.z_score >= SIGNIFICANT_Z_SCORE:
        message = _("The recommendations beat plain averages: their error is %(share)s smaller.")
        ratio = report.errors["recommendations"].rmse / report.errors["car_average"].rmse
        return message % {"share": f"{format_fixed(100 * (1 - ratio), 1)}%"}
    if report.z_score <= -SIGNIFICANT_Z_SCORE:
        return _("Plain averages predict these ratings better than the recommendations do.")
    return _(
        "The recommendations and plain averages are level: the difference could be chance. "
        "More ratings from each person would help."
    )
