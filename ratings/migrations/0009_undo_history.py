import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0008_external_ids_and_availability"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChangeSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "operation",
                    models.CharField(
                        choices=[
                            ("import_ratings", "Import Ratings"),
                            ("import_cars", "Import Cars"),
                            ("merge_people", "Merge People"),
                            ("merge_cars", "Merge Cars"),
                            ("delete_people", "Delete People"),
                            ("delete_cars", "Delete Cars"),
                            ("delete_ratings", "Delete Ratings"),
                            ("delete_tags", "Delete Tags"),
                            ("remove_sample", "Remove Sample"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("details", models.JSONField(default=dict)),
                ("row_changes", models.BinaryField()),
                ("rating_upserts", models.BinaryField()),
            ],
            options={
                "ordering": ["-id"],
                "default_permissions": (),
            },
        ),
    ]
