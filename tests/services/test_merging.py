"""What a merge keeps, moves and drops."""

from datetime import UTC, datetime

import pytest
from django.core.management import CommandError

from ratings.accounts import links
from ratings.exceptions import UserError
from ratings.models import (
    Car,
    CarListEntry,
    ClearedRating,
    Link,
    Person,
    Photo,
    Rating,
    Tag,
)
from ratings.services import merging
from ratings.services.cars import MAX_TAG_COUNT, set_attributes


def get_cars(*names):
    return [Car.objects.get(name=name) for name in names]


def test_merge_keeps_the_ratings_that_the_plan_reported(empty_site, create_ratings):
    create_ratings("Differs", ВАЗ=2, Lada=4, Жигули=1)
    create_ratings("Same", ВАЗ=3, Lada=3)
    create_ratings("Moves", Lada=0, Жигули=5)
    create_ratings("Member", ВАЗ=1, Жигули=4.3)
    Rating.objects.filter(score="4.3").update(set_by_member=True)
    group = [Car.objects.get(name=name) for name in ("ВАЗ", "Lada", "Жигули")]
    conflicts = merging.MergePlan(group).conflicts
    expected = {kept.person.name: float(kept.score) for kept, _ in conflicts}
    assert expected == {"Differs": 2, "Moves": 0, "Member": 4.3}

    merging.merge_records(group)
    assert Car.objects.get().name == "ВАЗ"
    assert {r.person.name: float(r.score) for r in Rating.objects.all()} == {**expected, "Same": 3}


def test_target_inherits_the_account_and_hidden_flag_and_loses_the_sample_flag(
    create_member_client, get_person
):
    member = create_member_client("Сергей К.").person
    Person.objects.filter(pk=member.pk).update(hidden=True)
    links.create_personal_paths([get_person("Сергей")])
    merging.merge_records([get_person("Сергей"), member])
    merged = get_person("Сергей")
    assert (merged.user, merged.hidden, merged.is_sample) == (member.user, True, False)
    assert not Link.objects.exists()


def test_two_accounts_are_not_merged(create_member_client):
    with pytest.raises(UserError) as error:
        merging.merge_records([create_member_client(name).person for name in ("Ann", "Anne")])
    assert error.value.code == "multiple_accounts"
    assert Person.objects.exclude(user=None).count() == 2


def test_target_inherits_the_external_id_and_missing_specifications(db):
    target = Car.objects.create(name="Lada", specifications=[["Engine", "1.2"]])
    specifications = [["Seats", "5"], ["Engine", "1.6"]]
    first = Car.objects.create(name="VAZ", external_id="a", specifications=specifications)
    second = Car.objects.create(name="Zhiguli", external_id="b", available=False)
    plan = merging.merge_records([target, first, second])
    assert plan.dropped_attributes == ["Engine: 1.6 (VAZ)", "External id: b (Zhiguli)"]
    target.refresh_from_db()
    assert (target.external_id, target.available) == ("a", True)
    assert target.specifications == [["Engine", "1.2"], ["Seats", "5"]]


@pytest.mark.parametrize("kind", ["people", "cars"])
@pytest.mark.parametrize("order", [1, -1])
def test_later_sheet_updates_merged_ratings(empty_site, run_command, tmp_path, kind, order):
    def import_rows(*rows):
        header = "person,car,rating" if kind == "people" else "car,person,rating"
        (path := tmp_path / "survey.csv").write_text("\n".join([header, *rows[::order]]))
        run_command("import_ratings", path)
        return sorted(Rating.objects.values_list("score", flat=True))

    duplicate_rows = ["Jon Smith,Mazda,2", "Jon Smith,Kia,2"]
    first_version = ["John Smith,Mazda,4", "John Smith,Kia,2", *duplicate_rows]
    import_rows(*first_version)
    run_command("merge", kind, "John Smith", "Jon Smith")
    assert import_rows(*first_version) == [2, 4]
    assert import_rows("John Smith,Mazda,5", "John Smith,Kia,5", *duplicate_rows) == [5, 5]


def test_target_inherits_missing_attributes(db):
    earliest = datetime(2020, 1, 1, tzinfo=UTC)
    target = Car.objects.create(name="Lada", price=0)
    duplicate = Car.objects.create(
        name="VAZ", year=1980, price=9, photo_version="v", created_at=earliest
    )
    Photo.objects.create(car=duplicate, image=b"large", thumbnail=b"small")
    shared_tag, extra_tag = (Tag.objects.create(name=name) for name in ("classic", "saloon"))
    target.tags.add(shared_tag)
    duplicate.tags.add(shared_tag, extra_tag)

    assert merging.merge_records([target, duplicate]).dropped_attributes == ["Price: 9 (VAZ)"]
    car = Car.objects.get(name="Lada")
    assert (car.year, car.price, car.photo_version, car.created_at) == (1980, 0, "v", earliest)
    assert bytes(car.photo.image) == b"large"
    assert list(car.tags.all()) == [shared_tag, extra_tag]


def test_tags_over_the_limit_are_dropped_and_reported(db):
    target, duplicate = get_cars("BMW", "Ford")
    set_attributes(target, tags=[f"own {number}" for number in range(MAX_TAG_COUNT - 1)])
    set_attributes(duplicate, tags=["own 1", "a", "b", "c"])
    assert merging.merge_records([target, duplicate]).dropped_attributes == ["Tags: b, c"]
    assert target.tags.count() == Tag.objects.count() == MAX_TAG_COUNT
    assert target.tags.exclude(name__startswith="own").get().name == "a"


def test_notes_and_ratings_set_on_site_take_precedence(empty_site, create_ratings):
    for name, other_score in (("Same", 3), ("Both", 3), ("Corrected", 1)):
        create_ratings(name, Lada=3, VAZ=other_score)
    vaz_ratings = Rating.objects.filter(car__name="VAZ")
    vaz_ratings.update(note="Rusts")
    vaz_ratings.filter(score=1).update(set_on_site=True, rated_at=None)
    Rating.objects.filter(person__name="Both", car__name="Lada").update(note="Starts")

    plan = merging.merge_records(get_cars("Lada", "VAZ"))
    assert [kept.person.name for kept, _ in plan.conflicts] == ["Both", "Corrected"]
    after = {r.person.name: (r.score, r.note, bool(r.rated_at)) for r in Rating.objects.all()}
    assert after == {
        "Same": (3, "Rusts", True),
        "Both": (3, "Starts", True),
        "Corrected": (1, "Rusts", False),
    }


def test_list_entries_and_cleared_marks_move_to_the_target(create_ratings):
    ann, anne = create_ratings("Ann"), create_ratings("Anne", Audi=2)
    audi, bmw, ford, volvo = get_cars("Audi", "BMW", "Ford", "Volvo")
    for person, car, kind in ((ann, bmw, "shortlisted"), (anne, bmw, "dismissed")):
        CarListEntry.objects.create(person=person, car=car, kind=kind)
    CarListEntry.objects.create(person=anne, car=ford, kind="dismissed")
    ClearedRating.objects.create(person=ann, car=audi)
    ClearedRating.objects.create(person=anne, car=volvo)

    merging.merge_records([ann, anne])
    assert {entry.car: entry.kind for entry in ann.marks.all()} == {
        bmw: "shortlisted",
        ford: "dismissed",
    }
    assert ann.cleared.get().car == volvo
    assert ann.ratings.get().set_on_site


def test_merge_command_finds_records_by_name(run_command, create_ratings, create_member_client):
    create_ratings("Петр", Lada=3, Жигули=0)
    assert run_command("merge", "cars", "lada", "ваз", "Жигули").splitlines() == [
        "Merged into “Lada”.",
        "Conflicting ratings: 1",
    ]
    assert Car.objects.get(name="Lada").ratings.count() == 5
    create_member_client("Pete")
    assert "“Pete” becomes “Петр”" in run_command("merge", "people", "Петр", "Pete")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cars", "BMW", "Audi", "Toyot"], "Did you mean: Toyota"),
        (["people", "Петр", "Nobody"], "Nobody is called"),
        (["cars", "BMW", "bmw"], "requires 2 to 20"),
    ],
)
def test_merge_command_error_changes_nothing(run_command, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        run_command("merge", *arguments)
    assert Rating.objects.count() == 30
