"""Person, Car and Rating are in `core`; the other modules hold the supporting models."""

from ratings.db.batching import split_query_batches
from ratings.models.aliases import ClearedRating, NameAlias
from ratings.models.auth import ApiToken, Invitation, Link
from ratings.models.base import EntityModel, NamedModel
from ratings.models.club import CarListEntry, Club, Photo
from ratings.models.computed import FittedWeights, MapAxes, Neighbours, Revision
from ratings.models.core import SCALED_SCORE, Car, Person, Rating, Tag
from ratings.models.history import ChangeSet
from ratings.models.imports import ImportProfile
from ratings.models.privacy import PrivacyDecision
from ratings.models.requests import IdempotencyRecord, LastWriteTimestamp, RateLimitEvent

__all__ = [
    "SCALED_SCORE",
    "ApiToken",
    "Car",
    "CarListEntry",
    "ChangeSet",
    "ClearedRating",
    "Club",
    "EntityModel",
    "FittedWeights",
    "IdempotencyRecord",
    "ImportProfile",
    "Invitation",
    "LastWriteTimestamp",
    "Link",
    "MapAxes",
    "NameAlias",
    "NamedModel",
    "Neighbours",
    "Person",
    "Photo",
    "PrivacyDecision",
    "RateLimitEvent",
    "Rating",
    "Revision",
    "Tag",
    "split_query_batches",
]
