"""The article's five people, six cars and thirty ratings, marked as sample data."""

from decimal import Decimal

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from ratings.utils import names

CARS = ["BMW", "Audi", "Volvo", "ВАЗ", "Toyota", "Ford"]
SCORES = {
    "Вячеслав": ["5", "4.3", "5", "2", "5", "4"],
    "Сергей": ["3", "2", "4.5", "5", "5", "2"],
    "Петр": ["0", "5", "0", "0", "0", "0"],
    "Евгений": ["4.5", "3.5", "4", "3", "5", "4"],
    "Андрей": ["5", "4.8", "5", "2", "5", "4"],
}


def add_sample(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    people, cars, ratings = (
        apps.get_model("ratings", model).objects.using(editor.connection.alias)
        for model in ("Person", "Car", "Rating")
    )
    sample_cars = [
        cars.get_or_create(
            key=names.normalize_name(name), defaults={"name": name, "is_sample": True}
        )[0]
        for name in CARS
    ]
    for name, scores in SCORES.items():
        # After a reversal, a real namesake may hold the name.
        if not people.filter(key=names.normalize_name(name)).exists():
            person = people.create(name=name, is_sample=True)
            for car, score in zip(sample_cars, scores, strict=True):
                ratings.create(person=person, car=car, score=Decimal(score))


def remove_sample(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    alias = editor.connection.alias
    apps.get_model("ratings", "Person").objects.using(alias).filter(is_sample=True).delete()
    cars = apps.get_model("ratings", "Car").objects.using(alias)
    cars.filter(is_sample=True, ratings=None).delete()


class Migration(migrations.Migration):
    dependencies = [("ratings", "0002_revision_triggers")]
    operations = [migrations.RunPython(add_sample, remove_sample)]
