"""Benchmarks. Each module runs alone, as `python -m benchmarks.NAME`; `make bench` runs all."""

import os
from tempfile import TemporaryDirectory

import django

# Never a real site.
_data_directory = TemporaryDirectory(prefix="carsite-benchmarks-")
os.environ.update(CARSITE_DATA_DIR=_data_directory.name, DATABASE_URL="")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "carsite.settings")
django.setup()
