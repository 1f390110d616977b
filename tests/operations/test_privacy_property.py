"""Random sequences of operations never publish someone whose last decision was to hide or leave."""

import random
from contextlib import suppress
from itertools import count

import pytest
from django.test import Client

from ratings.accounts import links
from ratings.accounts.services import claim_link, create_member, delete_member, rename_member
from ratings.exceptions import UserError
from ratings.models import ChangeSet, Link, NameAlias, Person
from ratings.operations.backups import archive
from ratings.services import deletion, history
from ratings.services.merging import merge_records
from tests.support.backups import destroy_database, restore_file
from tests.support.pages import PASSWORD

SHEET_NAMES = ["Anna", "Boris", "Carl", "Dmitry", "Eve", "Fatima", "George", "Hugo"]
STEP_COUNT = 50


class SiteMachine:
    """Each name belongs to one human. A row stands for the humans of its name and its aliases."""

    def __init__(self, seed, directory, run_command):
        self.generator, self.directory, self.run_command = (
            random.Random(seed),
            directory,
            run_command,
        )
        self.numbers, self.backups = count(), []
        self.humans = {name: name for name in SHEET_NAMES}
        self.withdrawn_humans = set()
        # Those who have ever hidden, left, or been deleted, renamed or merged.
        self.affected_humans = set()

    def get_humans(self, person):
        aliases = NameAlias.objects.filter(person=person).values_list("name", flat=True)
        return {self.humans[name] for name in [person.name, *aliases]}

    def choose_person(self, **conditions):
        """Raises `IndexError` if nobody meets `conditions`."""
        person = self.generator.choice(Person.objects.filter(**conditions).order_by("pk"))
        self.affected_humans |= self.get_humans(person)
        return person

    def generate_name(self, human=None):
        name = f"Name {next(self.numbers)}"
        self.humans[name] = human or name
        return name

    def import_sheet(self):
        file, names = self.directory / "ratings.csv", self.generator.sample(SHEET_NAMES, 4)
        file.write_text("person,car,rating\n" + "".join(f"{name},Kia,4\n" for name in names))
        self.run_command("import_ratings", file, "--same-name", "merge")

    def join_site(self):
        create_member(self.generate_name(), PASSWORD)

    def claim_person(self):
        person = self.generator.choice(Person.objects.filter(user=None).order_by("pk"))
        links.create_personal_paths([person])
        claim_link(Link.objects.filter(person=person).last(), PASSWORD)

    def rename_person(self):
        person = self.choose_person()
        rename_member(person, self.generate_name(self.humans[person.name]))

    def merge_people(self):
        merge_records([self.choose_person(), self.choose_person()])

    def toggle_hidden(self):
        person, client = self.choose_person(user__is_active=True), Client()
        client.force_login(person.user)
        hidden = self.generator.random() < 0.8
        client.post("/me/hide/", {"hidden": "yes" if hidden else "no"})
        self.withdrawn_humans -= self.get_humans(person)
        self.withdrawn_humans |= self.get_humans(person) if hidden else set()

    def hide_by_admin(self):
        person = self.choose_person()
        person.hidden = True
        person.save()
        self.withdrawn_humans |= self.get_humans(person)

    def leave_site(self):
        person = self.choose_person(user__is_active=True)
        self.withdrawn_humans |= self.get_humans(person)
        delete_member(person)

    def delete_person(self):
        deletion.delete_people(Person.objects.filter(pk=self.choose_person().pk))

    def undo_operation(self):
        history.undo_change_set(self.generator.choice(ChangeSet.objects.order_by("-pk")[:3]).pk)

    def create_backup(self):
        self.backups.append(self.directory / f"backup-{next(self.numbers)}.zip")
        archive.write_archive(self.backups[-1])

    def restore_backup(self):
        file = self.generator.choice(self.backups)
        if self.generator.random() < 0.3:
            destroy_database()
        restore_file(file)

    def run_steps(self):
        steps = []
        operations = 2 * [
            self.import_sheet,
            self.claim_person,
            self.merge_people,
            self.undo_operation,
        ]
        operations += [self.join_site, self.rename_person, self.toggle_hidden, self.hide_by_admin]
        operations += [self.leave_site, self.delete_person, self.create_backup, self.restore_backup]
        for operation in [self.create_backup, *self.generator.choices(operations, k=STEP_COUNT)]:
            # An operation whose precondition fails is skipped.
            with suppress(IndexError, UserError):
                operation()
                steps.append(operation.__name__)
            for person in Person.objects.all():
                if person.hidden:
                    assert self.get_humans(person) & self.affected_humans, f"{person}: {steps}"
                else:
                    assert not self.get_humans(person) & self.withdrawn_humans, f"{person}: {steps}"
        return steps


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", range(4))
def test_withdrawn_person_is_never_visible(seed, empty_site, run_command, settings, tmp_path):
    settings.SECRET_KEY_FILE = settings.DATA_DIR / "secret_key"
    steps = SiteMachine(seed, tmp_path, run_command).run_steps()
    assert len(steps) > STEP_COUNT / 3
