"""Adds external ids, and the availability and specifications of cars."""

import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0007_idempotency_and_invitation"),
    ]

    operations = [
        migrations.AddField(
            model_name="car",
            name="available",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="An unavailable car keeps its ratings, but is not recommended.",
                verbose_name="available",
            ),
        ),
        migrations.AddField(
            model_name="car",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="The id in another system that uses the API. It is case-sensitive.",
                max_length=200,
                null=True,
                unique=True,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[^/\\x00\\ud800-\\udfff]+\\Z",
                        "An external id cannot contain “/” or NUL; got “%(value)s”.",
                    )
                ],
                verbose_name="external id",
            ),
        ),
        migrations.AddField(
            model_name="car",
            name="specifications",
            field=models.JSONField(
                blank=True, db_default=[], default=list, verbose_name="specifications"
            ),
        ),
        migrations.AddField(
            model_name="person",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="The id in another system that uses the API. It is case-sensitive.",
                max_length=200,
                null=True,
                unique=True,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[^/\\x00\\ud800-\\udfff]+\\Z",
                        "An external id cannot contain “/” or NUL; got “%(value)s”.",
                    )
                ],
                verbose_name="external id",
            ),
        ),
        migrations.AddIndex(
            model_name="car",
            index=models.Index(
                condition=models.Q(("available", False)), fields=["id"], name="unavailable_cars"
            ),
        ),
    ]
