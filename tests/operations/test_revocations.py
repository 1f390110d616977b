"""A restore returns no withdrawn access, visibility or text, even over a damaged database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO
from itertools import count, takewhile
from threading import Event

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test import Client

from ratings.accounts import links
from ratings.accounts.services import delete_member, rename_member
from ratings.models import ApiToken, Car, Link, NameAlias, Person, Rating
from ratings.operations.backups import archive
from ratings.services import aliases, deletion, privacy
from ratings.services.merging import merge_records
from ratings.services.ratings import set_score
from tests.support.backups import destroy_database, get_visible_names, restore_file
from tests.support.history import undo_latest
from tests.support.pages import PASSWORD

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def configure_site(settings, empty_site):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"


@pytest.fixture
def create_backup(tmp_path):
    files = (tmp_path / f"backup-{number}.zip" for number in count())

    def write_next_file():
        archive.write_archive(file := next(files))
        return file

    return write_next_file


@pytest.fixture(params=["intact", "damaged"])
def restore_over_site(request):
    def restore(file):
        if request.param == "damaged":
            destroy_database()
        return restore_file(file)

    return restore


@pytest.fixture
def import_people(run_command, tmp_path):
    def import_names(*names):
        file = tmp_path / "ratings.csv"
        file.write_text("person,car,rating\n" + "".join(f"{name},Kia,4\n" for name in names))
        run_command("import_ratings", file)
        return [Person.objects.filter(name=name).first() for name in names]

    return import_names


def hide_member(client):
    assert client.post("/me/hide/", {"hidden": "yes"}).status_code == 302


def test_revoked_tokens_links_and_invitation_stay_revoked(
    create_backup, restore_over_site, create_ratings
):
    for name in ("valid", "revoked", "downgraded"):
        ApiToken.objects.create(name=name, digest=name, can_write=True)
    paths = links.create_personal_paths([create_ratings("Ann"), create_ratings("Bob")])
    old_invitation = links.get_invitation_path()
    backup = create_backup()
    ApiToken.objects.filter(name="revoked").delete()
    downgraded = ApiToken.objects.get(name="downgraded")
    downgraded.can_write = False
    downgraded.save()
    Link.objects.filter(person__name="Bob").delete()
    links.replace_invitation()

    counts = restore_over_site(backup).revocation_counts
    assert (counts["token"], counts["link"]) == (1, 1)
    tokens = dict(ApiToken.objects.values_list("name", "can_write"))
    assert tokens == {"valid": True, "downgraded": False}
    assert [Client().get(path).status_code for path in paths] == [200, 404]
    assert links.get_invitation_path() != old_invitation


def test_current_invitation_stays_valid(create_backup):
    links.get_invitation_path()
    backup = create_backup()
    links.replace_invitation()
    expected = links.get_invitation_path()
    restore_file(backup)
    assert links.get_invitation_path() == expected


def test_old_passwords_sessions_and_permissions_stay_revoked(create_backup, create_member_client):
    ann, bob = create_member_client("Ann"), create_member_client("Bob")
    session_key = bob.cookies["sessionid"].value
    for name in ("demoted", "deactivated", "deleted", "unchanged"):
        user = User.objects.create_superuser(name, password=PASSWORD)
        user.groups.add(Group.objects.get_or_create(name="Editors")[0])
    backup = create_backup()
    ann.person.user.set_password("her new password")
    ann.person.user.save()
    bob.post("/sign-out/")
    User.objects.filter(username="demoted").update(is_staff=False, is_superuser=False)
    User.objects.get(username="demoted").groups.clear()
    User.objects.filter(username="deactivated").update(is_active=False)
    User.objects.filter(username="deleted").delete()

    restore_file(backup)
    assert User.objects.get(person=ann.person).check_password("her new password")
    bob.cookies["sessionid"] = session_key
    assert [client.get("/me/").status_code for client in (ann, bob)] == [302, 302]
    active = User.objects.filter(is_active=True)
    for condition in ({"is_staff": True}, {"is_superuser": True}, {"groups__name": "Editors"}):
        assert [user.username for user in active.filter(**condition)] == ["unchanged"]


def test_people_who_hid_or_left_return_hidden(
    create_backup, restore_over_site, create_member_client, create_ratings
):
    clients = {name: create_member_client(name) for name in ("Hid", "Left", "Unhid", "Stayed")}
    for name in ("Left", "Deleted", "Lost by accident"):
        create_ratings(name, Kia=4)
    backup = create_backup()
    hide_member(clients["Hid"])
    hide_member(clients["Unhid"])
    clients["Unhid"].post("/me/hide/", {"hidden": "no"})
    delete_member(clients["Left"].person)
    aliases.record_deletion(Person.objects.filter(name="Deleted"))
    Person.objects.filter(name__in=["Deleted", "Lost by accident"]).delete()

    for _ in range(2):
        assert restore_over_site(backup).revocation_counts["hidden"] == 3
        assert get_visible_names() == {"Unhid", "Stayed", "Lost by accident"}
    assert Person.objects.get(name="Left").ratings.count() == 1
    assert not User.objects.get(person__name="Left").is_active


def test_person_hidden_by_sql_stays_hidden_through_older_and_newer_backup(
    create_backup, import_people
):
    older = create_backup()
    import_people("Ann", "Bob")
    newer = create_backup()
    Person.objects.filter(name="Ann").update(hidden=True)
    restore_file(older)
    restore_file(newer)
    assert get_visible_names() == {"Bob"}


def test_person_merged_into_account_that_hides_returns_hidden(
    create_backup, restore_over_site, import_people, create_member_client
):
    imported, _other = import_people("Anna", "Bob")
    backup = create_backup()
    client = create_member_client("Anna K")
    merge_records([client.person, imported])
    hide_member(client)
    restore_over_site(backup)
    assert get_visible_names() == {"Bob"}


def test_import_after_restore_obeys_decisions_made_since_backup(
    create_backup, restore_over_site, import_people
):
    backup = create_backup()
    carl, dora, _eve = import_people("Carl", "Dora", "Eve")
    delete_member(carl)
    privacy.set_hidden([dora], True)
    restore_over_site(backup)
    carl, dora, _eve = import_people("Carl", "Dora", "Eve")
    assert (carl, dora.hidden, get_visible_names()) == (None, True, {"Eve"})


def test_decisions_survive_restore_of_older_then_newer_backup(
    create_backup, restore_over_site, import_people
):
    older = create_backup()
    carl, dora, _eve = import_people("Carl", "Dora", "Eve")
    newer = create_backup()
    delete_member(carl)
    privacy.set_hidden([dora], True)
    restore_over_site(older)
    restore_over_site(newer)
    assert get_visible_names() == {"Eve"}


def test_namesake_who_joined_later_is_not_hidden(
    create_backup, restore_over_site, create_member_client
):
    delete_member(create_member_client("Ann").person)
    create_member_client("Ann")
    restore_over_site(create_backup())
    assert get_visible_names() == {"Ann"}


def test_forgotten_tombstone_lets_import_create_visible_person(import_people):
    delete_member(*import_people("Carl"))
    aliases.delete_aliases(NameAlias.objects.all())
    import_people("Carl")
    assert get_visible_names() == {"Carl"}


def test_withdrawn_notes_stay_withdrawn(
    create_backup, restore_over_site, create_member_client, create_ratings
):
    client = create_member_client("Ann")
    create_ratings("Ann", Emptied=1, Edited=2, Cleared=3, Unchanged=4)
    for car in Car.objects.all():
        Rating.objects.filter(car=car).update(note=f"About {car}")
    backup = create_backup()
    for name, note in ("Emptied", ""), ("Edited", "New text"):
        client.post(f"/cars/{Car.objects.get(name=name).pk}/rate/", {"note": note})
    set_score(client.person, Car.objects.get(name="Cleared"), None, by_member=True)

    assert restore_over_site(backup).revocation_counts["note"] == 3
    assert list(Rating.objects.exclude(note="").values_list("note")) == [("About Unchanged",)]


def test_renamed_member_keeps_new_name(create_backup, create_member_client):
    person = create_member_client("Anna Smith").person
    backup = create_backup()
    rename_member(person, "A. S.")
    assert restore_file(backup).revocation_counts["renamed"] == 1
    assert get_visible_names() == {"A. S."}
    assert Client().login(username="Anna Smith", password=PASSWORD)


def test_renamed_member_is_hidden_if_new_name_is_lost(create_backup, create_member_client):
    renamed, reverted = (create_member_client(name).person for name in ("Anna Smith", "Bob"))
    backup = create_backup()
    for person, name in (renamed, "A. S."), (reverted, "Robert"), (reverted, "Bob"):
        rename_member(person, name)
    destroy_database()
    restore_file(backup)
    assert get_visible_names() == {"Bob"}


def test_log_file_has_no_readable_text_and_tolerates_truncated_line(
    create_backup, import_people, settings
):
    ann, bob = import_people("Annabel", "Robert")
    backup, file = create_backup(), settings.DATA_DIR / "privacy_log"
    privacy.set_hidden([ann], True)
    file.write_text(file.read_text() + '\n["truncated')
    privacy.set_hidden([bob], True)
    assert "annabel" not in file.read_text().lower()
    destroy_database()
    restore_file(backup)
    assert not get_visible_names()


def test_as_is_reverts_deletion_completely(create_backup, create_member_client):
    client = create_member_client("Ann")
    backup = create_backup()
    delete_member(client.person)
    restore_file(backup)
    assert not restore_file(backup, as_is=True).keeps_credentials
    assert get_visible_names() == {"Ann"}
    assert client.get("/me/").status_code == 200


def test_grants_dropped_by_restore_return_with_newer_backup(create_backup, create_member_client):
    older = create_backup()
    ann = create_member_client("Ann")
    ApiToken.objects.create(name="script", digest="script")
    newer = create_backup()
    restore_file(older)
    assert create_member_client("Bob").person.pk != ann.person.pk
    restore_file(newer)
    assert (get_visible_names(), ApiToken.objects.count()) == ({"Ann"}, 1)
    assert ann.get("/me/").status_code == 200

    ApiToken.objects.all().delete()
    restore_file(newer)
    assert not ApiToken.objects.exists()


def test_hiding_while_confirmation_waits_is_applied(
    create_backup, import_people, run_command, monkeypatch, capsys
):
    class DelayedInput(StringIO):
        def readline(self):
            Person.objects.update(hidden=True)
            return "yes\n"

    ann, _bob = import_people("Ann", "Bob")
    backup = create_backup()
    privacy.set_hidden([ann], True)
    monkeypatch.setattr("sys.stdin", DelayedInput())
    assert "decision: 2." in run_command("restore", backup)
    assert "decision: 1." in capsys.readouterr().err
    assert not get_visible_names()


def test_concurrent_hides_and_ratings_are_safe_during_restores(create_backup, import_people):
    people = import_people(*(f"Person {number}" for number in range(300)))
    backup, car, stop_event = create_backup(), Car.objects.get(), Event()

    hidden_names = set()

    def hide_people():
        with closing(connection):
            for person in takewhile(lambda _: not stop_event.wait(0.005), people):
                privacy.set_hidden([person], True)
                hidden_names.add(person.name)

    def rate_repeatedly(person):
        with closing(connection):
            while not stop_event.wait(0.005):
                set_score(person, car, 1, by_member=True)
                set_score(person, car, None, by_member=True)

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(rate_repeatedly, person) for person in people[:2]]
        futures.append(pool.submit(hide_people))
        try:
            for _ in range(3):
                restore_file(backup)
        finally:
            stop_event.set()
    for future in futures:
        future.result()
    assert hidden_names
    assert not hidden_names & get_visible_names()


def test_former_name_imported_after_restore_is_hidden(
    create_backup, restore_over_site, import_people
):
    backup = create_backup()
    carl, _dora = import_people("Carl", "Dora")
    rename_member(carl, "Karl")
    restore_over_site(backup)
    import_people("Carl", "Dora")
    assert get_visible_names() == {"Dora"}


def test_forgotten_former_name_is_imported_visible_but_not_restored(create_backup, import_people):
    (carl,) = import_people("Carl")
    backup = create_backup()
    rename_member(carl, "Karl")
    aliases.delete_aliases(NameAlias.objects.all())
    import_people("Carl")
    assert get_visible_names() == {"Carl", "Karl"}
    restore_file(backup)
    assert get_visible_names() == {"Karl"}


def test_undone_merge_separates_later_decisions(create_backup, restore_over_site, import_people):
    backup = create_backup()
    john, jon = import_people("John", "Jon")
    merge_records([john, jon])
    undo_latest()
    privacy.set_hidden([john], True)
    restore_over_site(backup)
    import_people("John", "Jon")
    assert get_visible_names() == {"Jon"}


def test_undone_deletion_does_not_affect_restore(
    create_backup, restore_over_site, create_member_client
):
    create_member_client("Ann")
    backup = create_backup()
    deletion.delete_people(Person.objects.all())
    undo_latest()
    restore_over_site(backup)
    assert (get_visible_names(), User.objects.get().is_active) == ({"Ann"}, True)


def test_undo_after_restore_does_not_reactivate_member_who_left(
    create_backup, restore_over_site, create_member_client
):
    create_member_client("Ann")
    deletion.delete_people(Person.objects.all())
    backup = create_backup()
    undo_latest()
    delete_member(Person.objects.get())
    restore_over_site(backup)
    undo_latest()
    assert (get_visible_names(), User.objects.get().is_active) == (set(), False)
