"""Bookkeeping for requests: idempotency, rate limits and write ordering."""

from django.db import models
from django.utils import timezone

from ratings.models.core import Person


class IdempotencyRecord(models.Model):
    """The response to a POST request, for `ratings.accounts.idempotency`."""

    digest = models.CharField(max_length=64, primary_key=True)
    # A Fernet token, or empty while the request is being processed.
    payload = models.TextField(blank=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.digest


class RateLimitEvent(models.Model):
    """One recent attempt that counts towards a rate limit."""

    bucket = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "ratings_attempt"

    def __str__(self) -> str:
        return self.bucket


class LastWriteTimestamp(models.Model):
    """The time of a member's newest write to one field, so that an older one can be ignored."""

    person = models.ForeignKey(Person, models.CASCADE, related_name="+", db_index=False)
    # The request's path followed by the field's name, such as "/cars/7/rate/score".
    resource = models.CharField(max_length=64)
    # Since the Unix epoch, by the server's clock.
    timestamp_ms = models.BigIntegerField()

    class Meta:
        db_table = "ratings_latesttap"
        constraints = [
            models.UniqueConstraint(
                fields=["person", "resource"], name="one_timestamp_per_resource"
            )
        ]

    def __str__(self) -> str:
        return self.resource
