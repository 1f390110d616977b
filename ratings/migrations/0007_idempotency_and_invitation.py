"""One idempotency table, write timestamps for each field, and an invitation from the start."""

import secrets

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models.functions import Concat


def fill_rows(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    alias = editor.connection.alias
    timestamps = apps.get_model("ratings", "LastWriteTimestamp").objects.using(alias)
    for suffix, field in [("/rate/", "score"), ("/mark/", "mark")]:
        rows = timestamps.filter(resource__endswith=suffix)
        rows.update(resource=Concat("resource", models.Value(field)))
    invitations = apps.get_model("ratings", "Invitation").objects.using(alias)
    invitations.get_or_create(pk=1, defaults={"token": secrets.token_hex(20)})


class Migration(migrations.Migration):
    dependencies = [("ratings", "0006_standard_names")]
    operations = [
        migrations.DeleteModel("AdminAnswer"),
        migrations.DeleteModel("Receipt"),
        migrations.CreateModel(
            "IdempotencyRecord",
            [
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("payload", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.RenameField("RateLimitEvent", "made_at", "created_at"),
        migrations.RemoveConstraint("LastWriteTimestamp", "one_latest_tap"),
        migrations.RenameField("LastWriteTimestamp", "subject", "resource"),
        migrations.RenameField("LastWriteTimestamp", "made_at", "timestamp_ms"),
        migrations.AddConstraint(
            "LastWriteTimestamp",
            models.UniqueConstraint(
                fields=("person", "resource"), name="one_timestamp_per_resource"
            ),
        ),
        migrations.RunPython(fill_rows, migrations.RunPython.noop),
    ]
