"""What an undo reverts and what it leaves, for the confirmation page and the command."""

from collections import Counter, defaultdict
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model, TextChoices
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.models import Car, Person, Rating
from ratings.services.history.rows import Key
from ratings.services.history.storage import join_examples

MAX_EXAMPLE_COUNT = 20
# Aliases and cleared marks are bookkeeping, and a member's car lists are private.
REPORTED_MODELS: dict[type[Model], Any] = {
    Person: gettext_lazy("people"),
    Car: gettext_lazy("cars"),
    Rating: gettext_lazy("ratings"),
    User: gettext_lazy("accounts"),
}


class Action(TextChoices):
    REMOVE = "remove", gettext_lazy("Remove")
    RESTORE = "restore", gettext_lazy("Bring back")
    REVERT = "revert", gettext_lazy("Change back")


class SkipReason(TextChoices):
    CHANGED = "changed", gettext_lazy("changed since")
    CLAIMED = "claimed", gettext_lazy("claimed since")
    IN_USE = "in_use", gettext_lazy("with other ratings, or on a member’s list")
    PARENT_MISSING = "parent_missing", gettext_lazy("whose person or car was merged or deleted")


class UndoReport:
    def __init__(self) -> None:
        self.write_counts = Counter[tuple[type[Model], Action]]()
        self.skipped_keys = defaultdict[tuple[type[Model], SkipReason], list[Key]](list)
        # Named while planning: the undo may delete the person or the car.
        self._examples = defaultdict[tuple[type[Model], SkipReason], list[str]](list)

    def add_writes(self, model: type[Model], action: Action, row_count: int) -> None:
        if row_count and model in REPORTED_MODELS:
            self.write_counts[model, action] += row_count

    def add_skipped(self, model: type[Model], key: Key, reason: SkipReason) -> None:
        if model in REPORTED_MODELS:
            self.skipped_keys[model, reason].append(key)
            if len(examples := self._examples[model, reason]) < MAX_EXAMPLE_COUNT:
                examples.append(_format_key(model, key))

    def get_confirmed_state(self) -> object:
        """Return the counts that the confirmation page shows, in no particular language."""
        counts = [*self.write_counts.items(), *((k, len(v)) for k, v in self.skipped_keys.items())]
        return sorted(map(repr, counts))

    def format_writes(self) -> list[str]:
        """Return one line for each action, such as "Remove: people (2), ratings (6)"."""
        counts = {
            action.label: [
                f"{label} ({self.write_counts[model, action]})"
                for model, label in REPORTED_MODELS.items()
                if self.write_counts[model, action]
            ]
            for action in Action
        }
        return [f"{label}: {', '.join(parts)}" for label, parts in counts.items() if parts]

    def format_skipped(self) -> list[str]:
        """Return one line for each model and reason, with the first names."""
        return [
            f"{capfirst(REPORTED_MODELS[model])} {reason.label} ({len(keys)}): "
            + join_examples(self._examples[model, reason], len(keys))
            for (model, reason), keys in self.skipped_keys.items()
        ]


def _format_key(model: type[Model], key: Key) -> str:
    models: tuple[type[Model], ...] = (Person, Car) if model is Rating else (model,)
    records = (m._default_manager.filter(pk=pk).first() for m, pk in zip(models, key, strict=True))
    return " – ".join(str(record or _("(deleted)")) for record in records)
