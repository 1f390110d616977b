"""Refits the kernel's hyperparameters as the site changes. No request waits for this."""

import logging

from django.db import Error

from ratings import engine, snapshot
from ratings.constants import MIN_RATING_COUNT_TO_FIT
from ratings.models import Car, FittedWeights

# A refit is due once the number of ratings or of tag assignments has changed by this fraction.
REFIT_CHANGE_FRACTION = 0.2

logger = logging.getLogger(__name__)


def refit_hyperparameters() -> None:
    state = _measure_site()
    weights = engine.fitting.fit_hyperparameters(snapshot.get_prior())._asdict()
    FittedWeights.objects.bulk_create(
        [FittedWeights(pk=1, weights=weights, **state)],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["weights", *state],
    )


def refit_if_due() -> None:
    """Refit if needed. A database error is only logged, since the stored values remain usable."""
    try:
        if _is_refit_due():
            refit_hyperparameters()
    except Error as error:
        logger.warning("Could not refit the hyperparameters: %s", error)


def _is_refit_due() -> bool:
    state, fitted = _measure_site(), FittedWeights.objects.first()
    if fitted is None:
        return state["ratings"] >= MIN_RATING_COUNT_TO_FIT
    return state["hidden"] != fitted.hidden or any(
        abs(state[name] - getattr(fitted, name)) > REFIT_CHANGE_FRACTION * getattr(fitted, name)
        for name in ("ratings", "taggings")
    )


def _measure_site() -> dict[str, int]:
    """Return the `FittedWeights` fields that describe the data. `hidden` is a checksum of ids."""
    current = snapshot.get_snapshot()
    tagging_count = Car.tags.through.objects.count()
    return {
        "ratings": current.matrix.size,
        "taggings": tagging_count,
        "hidden": sum(current.excluded_ids),
    }
