import pytest
from django.contrib.admin.models import CHANGE, LogEntry

from ratings import similarity
from ratings.models import ChangeSet, Neighbours, Person
from ratings.services import aliases, deletion, history
from tests.support.backups import dump_tables


@pytest.mark.parametrize("delete", [deletion.delete_people, deletion.erase_people])
def test_deleted_person_is_named_in_no_table(
    delete, admin_user, create_ratings, create_member_client
):
    create_member_client("Zenobia Old")
    person, other = create_ratings("Zenobia Old", Kia=4), create_ratings("Bob", Kia=4)
    for objects in [person], [person.user], person.ratings.all(), [other]:
        LogEntry.objects.log_actions(admin_user.pk, objects, CHANGE)
    person.name = "Zenobia New"
    person.save()
    aliases.record_rename(person, "Zenobia Old")
    LogEntry.objects.log_actions(admin_user.pk, [person], CHANGE)

    delete(Person.objects.filter(pk=person.pk))
    for change_set in ChangeSet.objects.all():
        history.erase_change_set(change_set)
    assert "zenobia" not in str(dump_tables()).lower()
    assert LogEntry.objects.get().object_repr == "Bob"


def test_deleted_person_is_removed_from_stored_neighbour_lists(empty_site, create_ratings):
    ann, bob, _eve = (create_ratings(name, Kia=4) for name in ("Ann", "Bob", "Eve"))
    similarity.recompute()
    byte_count = len(Neighbours.objects.get(person=ann).entries)
    deletion.erase_people(Person.objects.filter(pk=bob.pk))
    stored = Neighbours.objects.get(person=ann)
    assert len(stored.entries) == byte_count / 2
    assert [entry.person.name for entry in similarity.load_stored_neighbours(stored)] == ["Eve"]
