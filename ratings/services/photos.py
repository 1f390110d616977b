"""Car photos: rotated upright, scaled, and stripped of metadata such as the GPS position."""

import hashlib
import io
import os
import struct
import threading
from contextlib import suppress
from typing import IO

import pillow_heif
from django.db import transaction
from django.utils.translation import gettext as _
from PIL import ExifTags, Image, ImageCms, ImageOps

from ratings.exceptions import UserError
from ratings.models import Car, Photo

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF"]
MAX_PHOTO_BYTES = 30 * 10**6
MAX_PIXEL_COUNT = 70 * 10**6
MAX_SIDE_PIXELS = 20_000
IMAGE_SIZE, THUMBNAIL_SIZE = (1600, 1600), (288, 192)
# One decoded image can occupy 280 MB.
DECODING_THREAD_COUNT = 2
DECODING_ERRORS = (OSError, ValueError, SyntaxError, RuntimeError, EOFError)

_decoding_semaphore = threading.Semaphore(DECODING_THREAD_COUNT)

pillow_heif.register_heif_opener()


def prepare_photo(file: IO[bytes]) -> Photo:
    """Return an unsaved `Photo`. The format and size limits are checked before decoding."""
    if file.seek(0, os.SEEK_END) > MAX_PHOTO_BYTES:
        raise _build_size_error()
    try:
        with _decoding_semaphore, Image.open(file, formats=FORMATS) as original:
            pixel_count = original.width * original.height
            if pixel_count > MAX_PIXEL_COUNT or max(original.size) > MAX_SIDE_PIXELS:
                raise _build_size_error()
            image = _normalize_image(original)
    except Image.DecompressionBombError:
        raise _build_size_error() from None
    except DECODING_ERRORS:
        message = _("The file is not a photo, or is damaged. Choose a JPEG, HEIC, PNG or WebP.")
        raise UserError(message, code="invalid_photo") from None
    thumbnail = ImageOps.fit(image, THUMBNAIL_SIZE, Image.Resampling.LANCZOS)
    return Photo(image=_encode_webp(image), thumbnail=_encode_webp(thumbnail))


@transaction.atomic
def set_photo(car: Car, photo: Photo | None) -> None:
    """Replace the photo of `car` with a result of `prepare_photo`, or remove it if None."""
    car.photo_version = hashlib.blake2b(photo.image, digest_size=8).hexdigest() if photo else ""
    car.is_sample &= not photo
    car.save(update_fields=["photo_version", "is_sample"])
    if photo:
        photo.car = car
        photo.save()
    else:
        Photo.objects.filter(car=car).delete()


def _normalize_image(original: Image.Image) -> Image.Image:
    """Return an upright 8-bit sRGB image within `IMAGE_SIZE`, without metadata."""
    original.draft(None, IMAGE_SIZE)
    image = original
    if image.mode.startswith("I"):
        # `convert` clips 16-bit grey values at 255 instead of scaling them.
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGBA")
    # `thumbnail` can round the shorter side to 0.
    scale = min(1, max(IMAGE_SIZE) / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    # Wide-gamut colours would look desaturated without their profile.
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, *profiles, outputMode=mode) or image
    # `exif_transpose` serialises every tag that it is given, and raises on a mistyped one.
    orientation = _read_orientation(original)
    image = image.convert(mode)
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(image)


def _read_orientation(image: Image.Image) -> object:
    with suppress(*DECODING_ERRORS, TypeError, struct.error):
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _encode_webp(image: Image.Image) -> bytes:
    output = io.BytesIO()
    image.save(output, "WEBP", quality=82)
    return output.getvalue()


def _build_size_error() -> UserError:
    message = _(
        "A photo may have up to %(megabytes)d MB, %(megapixels)d megapixels "
        "and %(side)d pixels on each side. Scale it down."
    )
    limits = {
        "megabytes": MAX_PHOTO_BYTES // 10**6,
        "megapixels": MAX_PIXEL_COUNT // 10**6,
        "side": MAX_SIDE_PIXELS,
    }
    return UserError(message % limits, code="photo_too_large")
