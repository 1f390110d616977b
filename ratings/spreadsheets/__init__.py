"""Spreadsheet import and export.

Ratings and cars share one pipeline (`importer.pipeline`), and differ in column roles and store:

    read cells → find the header → propose roles → validate → plan → store
    readers/     parsing/                                     importer/
"""

from ratings.spreadsheets.exporter.writers import build_download_response, write_csv, write_file
from ratings.spreadsheets.importer.pipeline import read_ratings
from ratings.spreadsheets.options import ImportOptions, add_reading_arguments

__all__ = [
    "ImportOptions",
    "add_reading_arguments",
    "build_download_response",
    "read_ratings",
    "write_csv",
    "write_file",
]
