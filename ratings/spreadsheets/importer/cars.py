"""Plans and stores an import of cars. An empty cell leaves an attribute unchanged."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from ratings.constants import MAX_SPECIFICATION_COUNT
from ratings.exceptions import UserError
from ratings.models import Car
from ratings.services import aliases
from ratings.services.cars import ATTRIBUTE_FIELDS, MAX_TAG_COUNT, set_tags, split_tags
from ratings.services.history import ChangeRecorder
from ratings.spreadsheets.exporter.rows import fetch_tags_by_car
from ratings.spreadsheets.importer.plan import ChangeType
from ratings.spreadsheets.parsing.cars import CarRecord
from ratings.utils import names
from ratings.utils.quoting import quote_text

UPDATED_FIELDS = [*ATTRIBUTE_FIELDS, "specifications", "external_id", "name"]


class CarChange(NamedTuple):
    """A car and its tags, as the import leaves them."""

    type: ChangeType
    car: Car
    tags: list[str]


class CarPlan:
    """Compares `records` with the site. If `lock` is true, the cars' rows are locked."""

    def __init__(self, records: list[CarRecord], lock: bool) -> None:
        # Examples for the report, keyed by diagnostic code.
        self.examples = defaultdict[str, list[str]](list)
        cars = Car.objects.order_by("pk")
        groups: dict[str, tuple[Car, list[CarRecord]]] = {}
        for car, record, is_alias in self._match_records(
            records, list(cars.select_for_update(no_key=True) if lock else cars)
        ):
            # Later records override, so the one with the car's own name goes last.
            group = groups.setdefault(names.normalize_name(car.name), (car, []))[1]
            group.insert(0 if is_alias else len(group), record)
        tags_by_car = fetch_tags_by_car()
        self.changes = [
            self._apply_records(car, group, tags_by_car[car.pk]) for car, group in groups.values()
        ]

    def store_changes(self, recorder: ChangeRecorder) -> None:
        # An imported car is no longer sample data.
        updated = [
            car
            for change_type, car, _tags in self.changes
            if change_type == ChangeType.CHANGED or car.is_sample
        ]
        created = [car for change_type, car, _tags in self.changes if change_type == ChangeType.NEW]
        for car in updated:
            car.is_sample = False
        with recorder.track(Car.objects.all() if updated else Car.objects.none()):
            # An upsert, because `bulk_update` builds a CASE for every value, which is slow.
            fields = [*UPDATED_FIELDS, "key", "search", "sort", "is_sample"]
            Car.objects.bulk_create(
                updated, update_conflicts=True, unique_fields=["pk"], update_fields=fields
            )
            Car.objects.bulk_create(created)
            set_tags(
                {
                    car.pk: tags
                    for change_type, car, tags in self.changes
                    if change_type != ChangeType.UNCHANGED
                }
            )
        recorder.track_created(Car, [] if updated else [car.pk for car in created])

    def _match_records(
        self, records: list[CarRecord], cars: list[Car]
    ) -> Iterator[tuple[Car, CarRecord, bool]]:
        """Yield each record's car, by external id, name or alias, and whether by an alias."""
        by_key, by_pk = {car.key: car for car in cars}, {car.pk: car for car in cars}
        by_external_id = {car.external_id: car for car in cars if car.external_id}
        owners = {car.key: car.external_id for car in cars}
        alias_by_index = aliases.find_aliases(Car, [record.name for record in records])
        for index, record in enumerate(records):
            key = names.normalize_name(record.name)
            external_id = record.external_id
            alias = alias_by_index.get(index)
            car = by_external_id.get(external_id)
            if not car and alias and key not in by_key:
                if not (car := by_pk.get(alias.car_id or 0)):
                    self.examples["deleted"].append(quote_text(record.name))
                    continue
            elif not car:
                # A car with another external id is a namesake.
                candidates = (
                    names.add_suffix(record.name, number) if number > 1 else record.name
                    for number in count(1)
                )
                name = next(
                    name
                    for name in candidates
                    if not (external_id and owners.get(names.normalize_name(name)))
                )
                key = names.normalize_name(name)
                # A file of ratings that has only ids creates cars that are named by them.
                placeholder = (
                    by_key.get(external_id) if external_id and not owners.get(external_id) else None
                )
                car = placeholder or by_key.get(key) or Car(name=name)
                if placeholder and key not in by_key:
                    car.name = name
                owners[key], by_key[key] = owners.get(key) or external_id, by_key.get(key, car)
            if is_alias := car.name != record.name and names.normalize_name(
                car.name
            ) != names.normalize_name(record.name):
                self.examples["renamed"].append(
                    f"{quote_text(record.name)} → {quote_text(car.name)}"
                )
            yield car, record, is_alias

    def _apply_records(self, car: Car, records: list[CarRecord], old_tags: list[str]) -> CarChange:
        def get_state(tags: list[str]) -> list[Any]:
            return [
                set(map(names.normalize_name, tags)),
                *(getattr(car, field) for field in UPDATED_FIELDS),
            ]

        old_state = get_state(old_tags)
        for record in records:
            vars(car).update(record.attributes)
            car.specifications = list(
                map(list, (dict(car.specifications) | record.specifications).items())
            )
            car.external_id = car.external_id or record.external_id or None
        kept_tags = [] if any(record.replaces_tags for record in records) else old_tags
        tags = split_tags([*kept_tags, *(tag for record in records for tag in record.tags)])
        if len(tags) > MAX_TAG_COUNT or len(car.specifications) > MAX_SPECIFICATION_COUNT:
            message = _(
                "%(car)s would have more than %(tags)d tags or %(specifications)d specifications."
            )
            values = {
                "car": quote_text(car.name),
                "tags": MAX_TAG_COUNT,
                "specifications": MAX_SPECIFICATION_COUNT,
            }
            raise UserError(message % values, code="too_many_attributes")
        state = get_state(tags)
        removed = [tag for tag in old_tags if names.normalize_name(tag) not in state[0]]
        self.examples["removed_tag"] += [
            f"{quote_text(car.name)}: {quote_text(tag)}" for tag in removed
        ]
        change_type = ChangeType.UNCHANGED if state == old_state else ChangeType.CHANGED
        return CarChange(change_type if car.pk else ChangeType.NEW, car, tags)
