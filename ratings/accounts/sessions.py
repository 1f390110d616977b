"""The session engine."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

# Raw SQL, because every request runs it, and the ORM takes longer to build it than to run it.
SELECT_SESSION = "SELECT * FROM django_session WHERE session_key = %s AND expire_date > %s"


class SessionStore(db.SessionStore):
    """Django's database store. The class name is in the signature of every stored session."""

    def load(self) -> dict[str, Any]:
        for session in Session.objects.raw(SELECT_SESSION, [self.session_key, timezone.now()]):
            return self.decode(session.session_data)
        return super().load()  # Discards the unknown or expired key.
