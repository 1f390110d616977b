"""The table of the privacy log, and the name of the reverse relation to aliases."""

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0009_undo_history"),
    ]

    operations = [
        *(
            migrations.AlterField(
                "namealias",
                field,
                models.ForeignKey(
                    f"ratings.{field}", models.CASCADE, null=True, related_name="aliases"
                ),
            )
            for field in ("person", "car")
        ),
        migrations.CreateModel(
            name="PrivacyDecision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "subject",
                    models.CharField(
                        choices=[
                            ("person", "Person"),
                            ("name", "Name"),
                            ("former_name", "Former Name"),
                            ("note", "Note"),
                            ("grant", "Grant"),
                        ],
                        max_length=16,
                    ),
                ),
                ("identifier", models.CharField(max_length=64)),
                ("owner_id", models.BigIntegerField(default=0)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("allowed", "Allowed"),
                            ("withdrawn", "Withdrawn"),
                            ("deleted", "Deleted"),
                            ("released", "Released"),
                        ],
                        max_length=16,
                    ),
                ),
                ("decided_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("owner_id", "subject", "identifier"),
                        name="one_decision_per_subject",
                    )
                ],
            },
        ),
    ]
