import io
import struct
import zlib

import pytest
from django.urls import reverse
from PIL import ExifTags, Image, ImageCms

from ratings.exceptions import UserError
from ratings.models import Photo
from ratings.services import photos


def get_error_code(data):
    with pytest.raises(UserError) as error:
        photos.prepare_photo(io.BytesIO(data))
    return error.value.code


def get_photo_url(car, name="car-photo"):
    return reverse(name, args=[car.pk, car.photo_version])


@pytest.mark.parametrize("image_format", ["JPEG", "HEIF", "PNG", "WEBP", "AVIF"])
def test_photo_is_rotated_and_metadata_is_removed(create_image, image_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "Ann of 12 Elm Street"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (52.0, 5.0, 1.0)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    file = create_image(
        image_format, exif=exif.tobytes(), xmp=b"<x>Elm Street</x>", icc_profile=profile
    )
    photo = photos.prepare_photo(file)

    image = Image.open(io.BytesIO(photo.image))
    red, _green, blue = image.getpixel((100, 20))
    assert image.size == (200, 400)
    assert red > 200 > 50 > blue
    for data in (photo.image, photo.thumbnail):
        assert b"Elm" not in data
        assert not Image.open(io.BytesIO(data)).info.keys() & {"exif", "xmp", "icc_profile"}


@pytest.mark.parametrize(
    ("image_format", "mode"), [("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "RGBA"), ("GIF", "P")]
)
def test_large_photo_is_scaled_and_has_thumbnail(create_image, image_format, mode):
    photo = photos.prepare_photo(create_image(image_format, (2400, 600), mode))
    sizes = [Image.open(io.BytesIO(data)).size for data in (photo.image, photo.thumbnail)]
    assert sizes == [(1600, 400), photos.THUMBNAIL_SIZE]


def test_unsupported_or_truncated_file_is_rejected(create_image):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
    truncated_files = [
        (data := create_image(image_format).read())[: len(data) * 2 // 3]
        for image_format in ("JPEG", "HEIF")
    ]
    for data in (
        b"",
        svg,
        create_image("TIFF").read(),
        create_image("PDF").read(),
        *truncated_files,
    ):
        assert get_error_code(data) == "invalid_photo"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    "size", [(9000, 9000), (10_000, 10_000), (14_000, 14_000), (1, 69_000_000), (20_001, 1)]
)
def test_size_limits_are_checked_before_decoding(create_image, size):
    # Only the header has this size, so decoding would report a damaged file instead.
    data = bytearray(create_image("PNG").read())
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert get_error_code(data) == "photo_too_large"


@pytest.mark.parametrize("size", [(1, 20_000), (20_000, 1), (1, 1)])
def test_extreme_aspect_ratio_gets_thumbnail(create_image, size):
    photo = photos.prepare_photo(create_image("PNG", size))
    assert Image.open(io.BytesIO(photo.thumbnail)).size == photos.THUMBNAIL_SIZE


@pytest.mark.parametrize("image_format", ["PNG", "HEIF"])
def test_16_bit_grey_is_scaled_not_clipped(image_format):
    file = io.BytesIO()
    Image.new("I;16", (64, 64), 0x8000).save(file, image_format)
    image = Image.open(io.BytesIO(photos.prepare_photo(file).image))
    assert image.getpixel((32, 32)) == pytest.approx((128, 128, 128), abs=3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("tag", "field_type", "count", "value"),
    [
        (ExifTags.Base.XResolution, 2, 3, b"72"),
        (ExifTags.Base.Make, 11, 1, struct.pack("<f", 1.5)),
        (ExifTags.Base.ResolutionUnit, 2, 3, b"in"),
        (ExifTags.IFD.GPSInfo, 2, 3, b"no"),
        (ExifTags.IFD.Exif, 4, 1, struct.pack("<I", 2**31)),
    ],
)
def test_mistyped_exif_tag_is_ignored_and_photo_is_rotated(
    create_image, tag, field_type, count, value
):
    entries = sorted([(ExifTags.Base.Orientation, 3, 1, b"\6"), (tag, field_type, count, value)])
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4)
    image = Image.open(io.BytesIO(photos.prepare_photo(create_image(exif=exif)).image))
    red, _green, blue = image.getpixel((100, 20))
    assert (image.size, red > blue) == ((200, 400), True)


def test_byte_limit_is_enforced(create_image):
    assert get_error_code(create_image().read() + bytes(30 * 10**6)) == "photo_too_large"


def test_photo_url_is_privately_cached_until_replaced(client, create_car, create_image):
    kia = create_car("Kia")
    photos.set_photo(kia, photos.prepare_photo(create_image()))
    first_url = get_photo_url(kia)
    assert first_url in client.get(kia.get_absolute_url()).text
    assert get_photo_url(kia, "car-thumbnail") in client.get("/cars/?q=kia").text
    response = client.get(first_url)
    assert Image.open(io.BytesIO(response.content)).size == (400, 200)
    assert {"private", "immutable"} <= set(response["Cache-Control"].split(", "))

    photos.set_photo(kia, photos.prepare_photo(create_image(size=(300, 200))))
    assert (client.get(first_url).status_code, client.get(get_photo_url(kia)).status_code) == (
        404,
        200,
    )
    photos.set_photo(kia, None)
    assert not Photo.objects.exists()
    assert "/photo/" not in client.get(kia.get_absolute_url()).text


def test_private_site_photo_requires_sign_in(
    client, create_member_client, create_car, create_image, private_site
):
    kia = create_car("Kia")
    photos.set_photo(kia, photos.prepare_photo(create_image()))
    member = create_member_client("Ann")
    for path in (get_photo_url(kia), get_photo_url(kia, "car-thumbnail")):
        assert (client.get(path).status_code, member.get(path).status_code) == (302, 200)
