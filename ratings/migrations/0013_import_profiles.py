from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0012_change_set_person_ids"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportProfile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("operation", models.CharField(max_length=16)),
                ("header_hashes", models.JSONField()),
                ("title", models.TextField(verbose_name="headers")),
                ("answers", models.JSONField()),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="when")),
            ],
            options={
                "verbose_name": "remembered answers",
                "verbose_name_plural": "remembered answers",
                "default_permissions": (),
            },
        ),
    ]
