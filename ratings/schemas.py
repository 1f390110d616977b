"""The JSON form of results, for both the API and the commands' `--json`.

Each schema reads the attributes of a model instance or of a result that wraps one.
"""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field, model_validator


def read_from(name: str, *wrappers: str) -> Any:
    """Declare a field that is read from attribute `name` of the object or of one of `wrappers`."""
    paths = (AliasPath(wrapper, name) for wrapper in wrappers)
    return Field(validation_alias=AliasChoices(name, *paths))


class ResultSchema(BaseModel, from_attributes=True):
    pass


class NamedSchema(ResultSchema):
    id: int = read_from("id", "item", "car", "person")
    name: str = read_from("name", "item", "car", "person")
    external_id: str | None = read_from("external_id", "item", "car", "person")


class ScoreSchema(NamedSchema):
    score: float


class SimilaritySchema(ResultSchema):
    match: float = read_from("match", "likeness")
    euclidean: float = read_from("euclidean", "likeness")
    pearson: float | None = read_from("pearson", "likeness")
    shared: int = read_from("shared", "likeness")


class NeighbourSchema(SimilaritySchema, NamedSchema):
    pass


class SharedCarSchema(NamedSchema):
    first: float
    second: float


class SharedCarPage(ResultSchema):
    items: list[SharedCarSchema]
    count: int


class ComparisonSchema(SimilaritySchema):
    first: NamedSchema
    second: NamedSchema
    cars: SharedCarPage


class PartsSchema(ResultSchema):
    """The terms whose sum is the prediction."""

    average: float
    habit: float
    taste: float


class RecommendationSchema(NamedSchema):
    predicted: float
    low: float = Field(description="The range from low to high holds 80% of such ratings.")
    high: float
    parts: PartsSchema
    because: list[ScoreSchema] = Field(description="Best matches who gave about that score.")
    liked: list[ScoreSchema] = Field(description="The person's ratings that raise it most.")

    @model_validator(mode="before")
    @classmethod
    def nest_parts(cls, result: Any) -> Any:
        if isinstance(result, dict | BaseModel):
            return result
        names = "car", "predicted", "low", "high", "because", "liked"
        return SimpleNamespace(parts=result, **{name: getattr(result, name) for name in names})


class PredictionSchema(RecommendationSchema):
    rating: float | None


class MemberScoreSchema(ScoreSchema):
    rated: bool = Field(description="True for a rating, false for a prediction.")


class GroupChoiceSchema(NamedSchema):
    lowest: float
    people: list[MemberScoreSchema] = Field(
        validation_alias=AliasChoices("people", "member_scores")
    )


class CarSchema(NamedSchema):
    year: int | None
    price: float | None
    link: Annotated[str | None, BeforeValidator(lambda link: link or None)]
    tags: Annotated[list[str], BeforeValidator(lambda tags: list(map(str, tags.all())))]
    has_photo: bool
    available: bool


class SimilarCarSchema(NamedSchema):
    similarity: float


class PointSchema(NamedSchema):
    x: float
    y: float


def serialize_results(schema: type[ResultSchema], results: Iterable[object]) -> list[Any]:
    return [schema.model_validate(result).model_dump(mode="json") for result in results]
