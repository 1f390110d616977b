"""Renames models, a field and the sessions' authentication backend. Tables keep their names."""

from django.apps.registry import Apps
from django.conf import settings
from django.contrib.auth import BACKEND_SESSION_KEY
from django.core import signing
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

OLD_BACKEND = "ratings.members.signin.NameBackend"
NEW_BACKEND = "ratings.accounts.backends.NameBackend"
SESSION_SALT = "django.contrib.sessions.SessionStore"
MODEL_NAMES = {
    "Attempt": "RateLimitEvent",
    "LatestTap": "LastWriteTimestamp",
    "Mark": "CarListEntry",
    "RememberedName": "NameAlias",
}


def rewrite_sessions(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Django signs out a session whose backend path is not in the settings."""
    # A backup that is being restored has its own key.
    secret_key = editor.connection.settings_dict.get("SECRET_KEY", settings.SECRET_KEY)
    sessions = apps.get_model("sessions", "Session").objects.using(editor.connection.alias)
    for key, encoded in list(sessions.values_list("session_key", "session_data")):
        try:
            data = signing.loads(encoded, secret_key, SESSION_SALT)
        except signing.BadSignature:
            continue
        if data.get(BACKEND_SESSION_KEY) == OLD_BACKEND:
            data[BACKEND_SESSION_KEY] = NEW_BACKEND
            signed = signing.dumps(data, secret_key, SESSION_SALT, compress=True)
            sessions.filter(session_key=key).update(session_data=signed)


def delete_fitted_weights(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Their JSON keys were renamed. The scheduler fits them again."""
    apps.get_model("ratings", "FittedWeights").objects.using(editor.connection.alias).delete()


class Migration(migrations.Migration):
    dependencies = [("ratings", "0005_fill_new_columns"), ("sessions", "0001_initial")]
    operations = [
        *(migrations.AlterModelTable(old, f"ratings_{old.lower()}") for old in MODEL_NAMES),
        *(migrations.RenameModel(old, new) for old, new in MODEL_NAMES.items()),
        migrations.RenameField("Person", "joined_unaided", "is_self_registered"),
        migrations.RunPython(rewrite_sessions, migrations.RunPython.noop),
        migrations.RunPython(delete_fitted_weights, delete_fitted_weights),
    ]
