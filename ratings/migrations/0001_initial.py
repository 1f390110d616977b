import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import ratings.models.fields
import ratings.utils.names


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, verbose_name="used by")),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "can_write",
                    models.BooleanField(
                        default=False,
                        help_text="Without this, the token can only read.",
                        verbose_name="can write",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created at")),
            ],
            options={
                "verbose_name": "API token",
                "verbose_name_plural": "API tokens",
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("bucket", models.CharField(db_index=True, max_length=64)),
                ("made_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("token", models.CharField(editable=False, max_length=64)),
            ],
            options={
                "verbose_name": "invitation",
                "verbose_name_plural": "invitation",
            },
        ),
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=200,
                        validators=[ratings.utils.names.validate_name],
                        verbose_name="name",
                    ),
                ),
                ("key", ratings.models.fields.NameKeyField(editable=False, unique=True)),
                ("search", ratings.models.fields.NameSearchField(editable=False)),
                (
                    "is_sample",
                    models.BooleanField(
                        db_default=False, default=False, verbose_name="sample data"
                    ),
                ),
                (
                    "hidden",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="A hidden person is in nobody's lists, and only staff see their page.",
                        verbose_name="hidden",
                    ),
                ),
                (
                    "joined_unaided",
                    models.BooleanField(db_default=False, default=False, editable=False),
                ),
                (
                    "user",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="account",
                    ),
                ),
            ],
            options={
                "verbose_name": "person",
                "verbose_name_plural": "people",
                "ordering": ["search", "id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("topic", models.BigIntegerField(db_index=True)),
                ("token", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Car",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=200,
                        validators=[ratings.utils.names.validate_name],
                        verbose_name="name",
                    ),
                ),
                ("key", ratings.models.fields.NameKeyField(editable=False, unique=True)),
                ("search", ratings.models.fields.NameSearchField(editable=False)),
                (
                    "is_sample",
                    models.BooleanField(
                        db_default=False, default=False, verbose_name="sample data"
                    ),
                ),
            ],
            options={
                "verbose_name": "car",
                "verbose_name_plural": "cars",
                "ordering": ["search", "id"],
                "abstract": False,
                "indexes": [models.Index(fields=["search", "id"], name="cars_by_name")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("key", ""), _negated=True), name="car_has_a_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Neighbours",
            fields=[
                (
                    "person",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="ratings.person",
                        verbose_name="person",
                    ),
                ),
                ("entries", models.BinaryField()),
                ("basis", models.BigIntegerField()),
                ("computed_at", models.DateTimeField(verbose_name="computed at")),
            ],
            options={
                "verbose_name": "stored neighbours",
                "verbose_name_plural": "stored neighbour lists",
            },
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("expires_at", models.DateTimeField(verbose_name="expires at")),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="ratings.person",
                        verbose_name="person",
                    ),
                ),
            ],
            options={
                "verbose_name": "personal link",
                "verbose_name_plural": "personal links",
            },
        ),
        migrations.CreateModel(
            name="Rating",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "score",
                    models.DecimalField(decimal_places=2, max_digits=3, verbose_name="score"),
                ),
                (
                    "set_by_member",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        editable=False,
                        verbose_name="set by the member",
                    ),
                ),
                (
                    "car",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ratings",
                        to="ratings.car",
                        verbose_name="car",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ratings",
                        to="ratings.person",
                        verbose_name="person",
                    ),
                ),
            ],
            options={
                "verbose_name": "rating",
                "verbose_name_plural": "ratings",
            },
        ),
        migrations.AddIndex(
            model_name="person",
            index=models.Index(fields=["search", "id", "hidden"], name="people_by_name"),
        ),
        migrations.AddIndex(
            model_name="person",
            index=models.Index(
                condition=models.Q(("hidden", True)), fields=["id"], name="hidden_people"
            ),
        ),
        migrations.AddConstraint(
            model_name="person",
            constraint=models.CheckConstraint(
                condition=models.Q(("key", ""), _negated=True), name="person_has_a_name"
            ),
        ),
        migrations.AddIndex(
            model_name="rating",
            index=models.Index(fields=["car", "person", "score"], name="ratings_by_car"),
        ),
        migrations.AddConstraint(
            model_name="rating",
            constraint=models.UniqueConstraint(fields=("person", "car"), name="one_rating_per_car"),
        ),
        migrations.AddConstraint(
            model_name="rating",
            constraint=models.CheckConstraint(
                condition=models.Q(("score__gte", 0), ("score__lte", 5)),
                name="score_on_the_scale",
                violation_error_message="A score runs from 0 to 5.",
            ),
        ),
    ]
