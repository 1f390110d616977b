"""Records imports, merges and deletions as change sets, and undoes them."""

from ratings.services.history.erasure import (
    erase_change_set,
    erase_expired_change_sets,
    purge_people,
)
from ratings.services.history.recording import ChangeRecorder, record_changes
from ratings.services.history.storage import format_summary
from ratings.services.history.undo import UndoPlan, get_change_set, undo_change_set

__all__ = [
    "ChangeRecorder",
    "UndoPlan",
    "erase_change_set",
    "erase_expired_change_sets",
    "format_summary",
    "get_change_set",
    "purge_people",
    "record_changes",
    "undo_change_set",
]
