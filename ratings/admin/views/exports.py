"""The downloads of ratings, neighbours and cars."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from ratings.spreadsheets import build_download_response
from ratings.spreadsheets.exporter import rows
from ratings.utils.progress import ignore_progress


def export_ratings(request: HttpRequest) -> HttpResponseBase:
    return _build_export(request, "ratings", "rating", rows.generate_rating_rows)


def export_neighbours(request: HttpRequest) -> HttpResponseBase:
    return _build_export(request, "neighbours", "rating", rows.generate_neighbour_rows)


def export_cars(request: HttpRequest) -> HttpResponseBase:
    return _build_export(request, "cars", "car", rows.generate_car_rows)


def _build_export(
    request: HttpRequest, name: str, model_name: str, generate_rows: rows.Export
) -> HttpResponseBase:
    if not any(
        request.user.has_perm(f"ratings.{action}_{model_name}") for action in ("view", "change")
    ):
        raise PermissionDenied
    extension = "csv" if request.GET.get("format") == "csv" else "xlsx"
    generator = generate_rows(ignore_progress)
    return build_download_response(f"{name}.{extension}", next(generator), generator)
