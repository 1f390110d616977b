"""Selects the reader by a file's content, and enforces the limits on bytes."""

import copy
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.spreadsheets.options import MEGABYTE, ImportLimits, ImportOptions
from ratings.spreadsheets.readers.csv_reader import DelimiterDetector, read_csv
from ratings.spreadsheets.readers.sheet import Sheet
from ratings.spreadsheets.readers.workbook_reader import build_damage_error, read_workbook
from ratings.utils.progress import ProgressCallback

ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A zip archive with one of these members is a workbook.
WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError


def read_sheet(
    path: Path,
    options: ImportOptions,
    limits: ImportLimits,
    progress: ProgressCallback,
    detect_delimiter: DelimiterDetector,
    *,
    is_numeric: bool,
) -> Sheet:
    """Read a text file, a workbook, or a zip archive of one such file.

    If `is_numeric`, a worksheet with numbers is preferred to those without.
    """
    check_file_size(path.stat().st_size, limits)
    with tempfile.TemporaryDirectory() as directory:
        # The second pass measures a workbook that was inside an archive.
        for name in "outer", "inner":
            if not (
                path.is_file() and (member := _unpack_zip(path, Path(directory, name), limits))
            ):
                break
            path = member
        with path.open("rb") as file:
            if file.peek().startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
                return read_workbook(path, options.sheet, limits, is_numeric=is_numeric)
            # A pipe has no size to check beforehand.
            chunks = iter(partial(file.read, MEGABYTE), b"")
            data = b"".join(islice(chunks, limits.file_bytes // MEGABYTE + 1))
    check_file_size(len(data), limits)
    return read_csv(data, options.encoding, limits, progress, detect_delimiter)


def check_file_size(byte_count: int, limits: ImportLimits) -> None:
    if byte_count > limits.file_bytes:
        raise UserError(format_size_error(limits), code="file_too_large")


def format_size_error(limits: ImportLimits) -> str:
    message = _("The file is larger than %(limit)d MB. Split it, and import the parts.")
    return message % {"limit": limits.file_bytes // MEGABYTE}


def _unpack_zip(path: Path, target: Path, limits: ImportLimits) -> Path | None:
    """Extract an archive's only file to `target`. A workbook is only measured, and gives None."""
    with path.open("rb") as file:
        if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
            return None
    try:
        with zipfile.ZipFile(path) as archive, target.open("wb") as output:
            members = archive.infolist()
            if WORKBOOK_MEMBERS.intersection(archive.namelist()):
                sum(map(len, _decompress_members(archive, members, limits.unpacked_bytes)))
                return None
            # macOS adds hidden files.
            members = [
                member
                for member in members
                if not (member.is_dir() or PurePosixPath(member.filename).match(".*"))
            ]
            if len(members) != 1 or target.name == "inner":
                message = _(
                    "The archive does not hold exactly one file. Unpack it, and choose one."
                )
                raise UserError(message, code="ambiguous_archive")
            output.writelines(_decompress_members(archive, members, limits.file_bytes))
    except ZIP_ERRORS:
        raise build_damage_error() from None
    return target


def _decompress_members(
    archive: zipfile.ZipFile, members: Iterable[zipfile.ZipInfo], max_bytes: int
) -> Iterator[bytes]:
    """Yield the content of `members`, counting real bytes: a declared size can be false."""
    byte_count = 0
    for member in map(copy.copy, members):
        # zipfile decompresses the other methods without a bound on each chunk.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise build_damage_error()
        member.file_size = max_bytes + 2 * MEGABYTE
        with archive.open(member) as file:
            while chunk := file.read(MEGABYTE):
                if (byte_count := byte_count + len(chunk)) > max_bytes:
                    message = _("The file unpacks to more than %(limit)d MB. Split it.")
                    limit = max_bytes // MEGABYTE
                    raise UserError(message % {"limit": limit}, code="unpacked_too_large")
                yield chunk
