"""The privacy log's table. `ratings.services.privacy` reads and writes it."""

from django.db import models
from django.utils import timezone


class PrivacyDecision(models.Model):
    """The latest decision of one owner about one subject. It holds no readable text."""

    class Subject(models.TextChoices):
        PERSON = "person"
        NAME = "name"
        FORMER_NAME = "former_name"
        NOTE = "note"
        GRANT = "grant"

    class Action(models.TextChoices):
        ALLOWED = "allowed"
        WITHDRAWN = "withdrawn"
        DELETED = "deleted"
        # The identifier no longer refers to the owner, so their later decisions skip it.
        RELEASED = "released"

    subject = models.CharField(max_length=16, choices=Subject)
    # A person's id, or the HMAC of a name, a note or a grant.
    identifier = models.CharField(max_length=64)
    # The person whom it concerns, or 0 for a grant. Not a foreign key: the row outlives them.
    owner_id = models.BigIntegerField(default=0)
    action = models.CharField(max_length=16, choices=Action)
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["owner_id", "subject", "identifier"], name="one_decision_per_subject"
            )
        ]

    def __str__(self) -> str:
        return f"{self.subject} {self.identifier}: {self.action}"
