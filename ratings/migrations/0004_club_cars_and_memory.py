"""Cars' facts, notes, marks, dates, the club's settings, and what an import must remember."""

from decimal import Decimal
from importlib import import_module

import django.core.validators
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.math
import django.db.models.lookups
import django.utils.timezone
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import ratings.models.fields
import ratings.utils.names

first_triggers = import_module("ratings.migrations.0002_revision_triggers")


def add_date(model: str, name: str, label: str) -> migrations.SeparateDatabaseAndState:
    """Only new rows get the default: nobody knows when the older ones were made."""
    dated = models.DateTimeField(
        label, default=django.utils.timezone.now, editable=False, null=True
    )
    return migrations.SeparateDatabaseAndState(
        [migrations.AddField(model, name, models.DateTimeField(null=True))],
        [migrations.AddField(model, name, dated)],
    )


def round_scores(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """To what the site has shown and used all along."""
    if editor.connection.vendor == "sqlite":
        editor.execute(
            "UPDATE ratings_rating SET score = round(score * 100) / 100"
            " WHERE score != round(score * 100) / 100"
        )


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0003_article_data"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunPython(first_triggers.drop_triggers, first_triggers.create_triggers),
        migrations.RunPython(round_scores, migrations.RunPython.noop),
        migrations.CreateModel(
            name="AdminAnswer",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("sealed", models.BinaryField()),
                ("made_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="ClearedRating",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
            options={
                "verbose_name": "cleared rating",
                "verbose_name_plural": "cleared ratings",
            },
        ),
        migrations.CreateModel(
            name="Club",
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
                        blank=True,
                        max_length=80,
                        validators=[ratings.utils.names.validate_name],
                        verbose_name="name",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        blank=True,
                        help_text="Shown with prices, such as € or ₽.",
                        max_length=8,
                        verbose_name="currency",
                    ),
                ),
                (
                    "members_add_cars",
                    models.BooleanField(default=True, verbose_name="members may add cars"),
                ),
            ],
            options={
                "verbose_name": "club",
                "verbose_name_plural": "club",
            },
        ),
        migrations.CreateModel(
            name="FittedWeights",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("weights", models.JSONField(default=dict)),
                ("ratings", models.BigIntegerField(default=0)),
                ("taggings", models.BigIntegerField(default=0)),
                ("hidden", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="LatestTap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=64)),
                ("made_at", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="MapAxes",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("loadings", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("dismissed", "Dismissed"), ("shortlisted", "Shortlisted")],
                        max_length=16,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Photo",
            fields=[
                (
                    "car",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="photo",
                        serialize=False,
                        to="ratings.car",
                    ),
                ),
                ("image", models.BinaryField()),
                ("thumbnail", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("location", models.TextField(blank=True)),
                ("message", models.TextField(blank=True)),
                ("auth_hash", models.CharField(blank=True, max_length=128)),
            ],
        ),
        migrations.CreateModel(
            name="RememberedName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("person", "person"), ("car", "car")],
                        max_length=8,
                        verbose_name="kind",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("renamed", "Renamed"),
                            ("merged", "Merged"),
                            ("matched", "Matched in an import"),
                            ("separated", "Kept apart from a namesake"),
                            ("deleted", "Deleted"),
                        ],
                        max_length=16,
                        verbose_name="what was done",
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200, verbose_name="name")),
                ("key", models.TextField()),
                ("secret", models.CharField(blank=True, max_length=64)),
                ("occurrence", models.PositiveIntegerField(default=1)),
                ("is_confirmed", models.BooleanField(default=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="when"),
                ),
            ],
            options={
                "verbose_name": "remembered name",
                "verbose_name_plural": "remembered names",
            },
        ),
        migrations.CreateModel(
            name="Tag",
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
                ("sort", ratings.models.fields.NameSortField(db_default="", editable=False)),
            ],
            options={
                "verbose_name": "tag",
                "verbose_name_plural": "tags",
                "ordering": ["sort", "id"],
                "abstract": False,
            },
        ),
        migrations.AlterModelOptions(
            name="car",
            options={
                "ordering": ["sort", "id"],
                "verbose_name": "car",
                "verbose_name_plural": "cars",
            },
        ),
        migrations.AlterModelOptions(
            name="person",
            options={
                "ordering": ["sort", "id"],
                "verbose_name": "person",
                "verbose_name_plural": "people",
            },
        ),
        migrations.RemoveIndex(
            model_name="car",
            name="cars_by_name",
        ),
        migrations.RemoveIndex(
            model_name="person",
            name="people_by_name",
        ),
        add_date("car", "created_at", "added"),
        migrations.AddField(
            model_name="car",
            name="link",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                max_length=2000,
                validators=[django.core.validators.URLValidator(["http", "https"])],
                verbose_name="link",
            ),
        ),
        migrations.AddField(
            model_name="car",
            name="photo_version",
            field=models.CharField(db_default="", default="", editable=False, max_length=16),
        ),
        migrations.AddField(
            model_name="car",
            name="price",
            field=models.DecimalField(
                blank=True,
                decimal_places=2,
                max_digits=14,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
                verbose_name="price",
            ),
        ),
        migrations.AddField(
            model_name="car",
            name="sort",
            field=ratings.models.fields.NameSortField(db_default="", editable=False),
        ),
        migrations.AddField(
            model_name="car",
            name="year",
            field=models.PositiveSmallIntegerField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1800),
                    django.core.validators.MaxValueValidator(2200),
                ],
                verbose_name="year",
            ),
        ),
        add_date("person", "created_at", "added"),
        migrations.AddField(
            model_name="person",
            name="sort",
            field=ratings.models.fields.NameSortField(db_default="", editable=False),
        ),
        migrations.AddField(
            model_name="rating",
            name="note",
            field=models.CharField(
                blank=True, db_default="", default="", max_length=280, verbose_name="note"
            ),
        ),
        add_date("rating", "rated_at", "rated"),
        migrations.AddField(
            model_name="rating",
            name="set_on_site",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="previous",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="revision",
            name="rater",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="person",
            index=models.Index(fields=["sort", "id", "hidden", "search"], name="people_by_name"),
        ),
        migrations.AddIndex(
            model_name="person",
            index=models.Index(
                condition=models.Q(("is_sample", True)), fields=["id"], name="sample_people"
            ),
        ),
        migrations.AddIndex(
            model_name="rating",
            index=models.Index(
                condition=models.Q(("note__gt", "")),
                fields=["car", "rated_at"],
                name="ratings_with_notes",
            ),
        ),
        migrations.AddConstraint(
            model_name="rating",
            constraint=models.CheckConstraint(
                condition=django.db.models.lookups.LessThan(
                    django.db.models.functions.math.Abs(
                        django.db.models.expressions.CombinedExpression(
                            django.db.models.expressions.CombinedExpression(
                                models.F("score"), "*", models.Value(100)
                            ),
                            "-",
                            django.db.models.functions.math.Round(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("score"), "*", models.Value(100)
                                )
                            ),
                        )
                    ),
                    Decimal("0.000001"),
                ),
                name="score_in_hundredths",
            ),
        ),
        migrations.AddField(
            model_name="clearedrating",
            name="car",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="cleared",
                to="ratings.car",
            ),
        ),
        migrations.AddField(
            model_name="clearedrating",
            name="person",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="cleared",
                to="ratings.person",
            ),
        ),
        migrations.AddField(
            model_name="latesttap",
            name="person",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="ratings.person",
            ),
        ),
        migrations.AddField(
            model_name="mark",
            name="car",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="marks", to="ratings.car"
            ),
        ),
        migrations.AddField(
            model_name="mark",
            name="person",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="marks",
                to="ratings.person",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="user",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="rememberedname",
            name="car",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="remembered",
                to="ratings.car",
            ),
        ),
        migrations.AddField(
            model_name="rememberedname",
            name="person",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="remembered",
                to="ratings.person",
            ),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.CheckConstraint(
                condition=models.Q(("key", ""), _negated=True), name="tag_has_a_name"
            ),
        ),
        migrations.AddField(
            model_name="car",
            name="tags",
            field=models.ManyToManyField(
                blank=True, related_name="cars", to="ratings.tag", verbose_name="tags"
            ),
        ),
        migrations.AddIndex(
            model_name="car",
            index=models.Index(fields=["sort", "id"], name="cars_by_name"),
        ),
        migrations.AddConstraint(
            model_name="clearedrating",
            constraint=models.UniqueConstraint(fields=("person", "car"), name="cleared_once"),
        ),
        migrations.AddConstraint(
            model_name="latesttap",
            constraint=models.UniqueConstraint(fields=("person", "subject"), name="one_latest_tap"),
        ),
        migrations.AddConstraint(
            model_name="mark",
            constraint=models.UniqueConstraint(fields=("person", "car"), name="one_mark_per_car"),
        ),
        migrations.AddConstraint(
            model_name="rememberedname",
            constraint=models.UniqueConstraint(
                fields=("kind", "key", "occurrence"), name="remembered_once"
            ),
        ),
    ]
