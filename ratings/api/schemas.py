"""The API's request and error schemas. Result schemas are in `ratings.schemas`."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, BaseModel, Field, PlainValidator, model_validator
from pydantic_core import PydanticCustomError

from ratings import recommendations
from ratings.constants import MAX_SCORE
from ratings.models import Car
from ratings.models.base import MAX_EXTERNAL_ID_LENGTH, validate_external_id
from ratings.models.core import CarQuerySet
from ratings.models.fields import ScoreFormField
from ratings.services.cars import MAX_TAG_COUNT
from ratings.utils.names import MAX_NAME_LENGTH, validate_name

MAX_LIMIT = 500
MAX_BATCH_SIZE, MAX_SESSION_SIZE = 10_000, 1_000
REFERENCE_PATTERN = rf"^(?:(-?[0-9]{{1,30}})|ext:([^/\x00]{{1,{MAX_EXTERNAL_ID_LENGTH}}}))$"


def adapt_validator(clean: Callable[[Any], Any]) -> AfterValidator:
    """Make a pydantic validator of a Django one, so that the API and the forms share a rule."""

    def validate_value(value: Any) -> Any:
        try:
            cleaned = clean(value)
        except ValidationError as error:
            context = {"message": error.messages[0]}
            raise PydanticCustomError("invalid", "{message}", context) from error
        return value if cleaned is None else cleaned

    return AfterValidator(validate_value)


def parse_reference(value: object) -> int | str:
    """Return a database id as an int, and the VALUE of "ext:VALUE" as a str."""
    if type(value) is int:
        return value
    if isinstance(value, str) and (match := re.fullmatch(REFERENCE_PATTERN, value)):
        value.encode()  # A lone surrogate raises a ValueError.
        return match[2] or int(match[1])
    message = "Input should be an id or ext:VALUE, with 1 to {limit} characters other than /"
    raise PydanticCustomError("reference", message, {"limit": MAX_EXTERNAL_ID_LENGTH})


def to_decimal(number: float) -> Decimal:
    return Decimal(str(number))


Reference = Annotated[
    int | str,
    PlainValidator(parse_reference, int | Annotated[str, Field(pattern=REFERENCE_PATTERN)]),
]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT, description="The maximum number of results.")]
Name = Annotated[
    str, Field(min_length=1, max_length=MAX_NAME_LENGTH), adapt_validator(validate_name)
]
ExternalId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_EXTERNAL_ID_LENGTH),
    adapt_validator(validate_external_id),
]
Price = Annotated[float, Field(ge=0, lt=1e12)]
# Validation turns it into a Decimal. A batch repeats few distinct scores, hence the cache.
Score = Annotated[
    float,
    Field(ge=0, le=MAX_SCORE, strict=True, description="At most two decimal places."),
    adapt_validator(lru_cache(ScoreFormField().clean)),
]


class CarFilterQuery(BaseModel):
    tag: list[Annotated[str, Field(max_length=MAX_NAME_LENGTH)]] = Field(
        [], max_length=MAX_TAG_COUNT, description="Repeatable; all must hold. a|b means a or b."
    )
    max_price: Price | None = Field(None, description="Excludes cars without a price.")
    min_year: int | None = Field(None, ge=0, le=9999, description="Excludes cars without a year.")

    def filter_cars(self) -> CarQuerySet:
        max_price = None if self.max_price is None else to_decimal(self.max_price)
        return Car.objects.filter_by_attributes(self.tag, max_price, self.min_year)


class SearchQuery(BaseModel):
    q: str = Field("", max_length=MAX_NAME_LENGTH, description="Words that the name must contain.")


class CarSearchQuery(CarFilterQuery, SearchQuery):
    pass


class RecommendationQuery(CarFilterQuery):
    limit: Limit = recommendations.DEFAULT_TOP_N


class GroupQuery(RecommendationQuery):
    people: list[Reference] = Field(
        min_length=2, max_length=recommendations.MAX_GROUP_SIZE, description="Ids; repeatable."
    )


class RequestBody(BaseModel, extra="forbid"):
    def get_changes(self, *field_names: str) -> dict[str, Any]:
        """Return the values of those `field_names` that the request contains."""
        return {name: getattr(self, name) for name in field_names if name in self.model_fields_set}


class PersonUpdate(RequestBody):
    # The default only makes the field optional: it is never stored.
    name: Name = Field(default_factory=str)
    external_id: ExternalId | None = None


class PersonCreation(PersonUpdate):
    """A record that is given only an `external_id` is named after it."""

    @model_validator(mode="before")
    @classmethod
    def require_identity(cls, body: Any) -> Any:
        is_anonymous = isinstance(body, dict) and body.get("external_id") is None
        return {"name": "", **body} if is_anonymous else body


class CarUpdate(PersonUpdate):
    year: Annotated[int, Field(strict=True)] | None = None
    price: Annotated[Price, Field(strict=True), AfterValidator(to_decimal)] | None = None
    link: str | None = Field(None, description="An http or https URL.")
    tags: list[Annotated[str, Field(max_length=MAX_NAME_LENGTH)]] | None = None
    available: bool = Field(True, strict=True, description="If false, it is never recommended.")


class CarCreation(CarUpdate, PersonCreation):
    pass


class ScoreUpdate(RequestBody):
    score: Score


class SessionRating(ScoreUpdate):
    car: Reference


class SessionRatings(RequestBody):
    ratings: list[SessionRating] = Field(max_length=MAX_SESSION_SIZE)


class BatchRating(RequestBody):
    person: Reference
    car: Reference
    score: Score | None = Field(description="null clears the rating.")


class RatingBatch(RequestBody):
    ratings: list[BatchRating] = Field(max_length=MAX_BATCH_SIZE)


class BatchResult(BaseModel):
    stored: int = Field(description="The number of distinct pairs that were given a score.")
    cleared: int = Field(description="The number of distinct pairs that were given null.")


class ErrorDetail(BaseModel):
    field: str | None
    message: str


class ErrorResponse(BaseModel):
    errors: list[ErrorDetail]
