import json
import signal

import pytest

from tests.support.sites import DATABASES

pytestmark = pytest.mark.system

# Deleting the entry is the undo's last write, so every other write precedes the SIGKILL.
KILLED_UNDO_SCRIPT = """
import os, signal
from django.core.management import call_command
from django.db import connection

def kill_before_last_write(execute, sql, *arguments):
    if sql.startswith('DELETE FROM "ratings_changeset"'):
        os.kill(os.getpid(), signal.SIGKILL)
    return execute(sql, *arguments)

with connection.execute_wrapper(kill_before_last_write):
    call_command("undo", {entry_id})
"""


@pytest.mark.parametrize("database", DATABASES)
def test_killed_undo_changes_nothing_and_can_be_repeated(create_site, database):
    site = create_site(database)
    site.run_command("migrate")
    site.run_command("remove_sample")
    [entry] = json.loads(site.run_command("history", "--json"))
    code = KILLED_UNDO_SCRIPT.format(entry_id=entry["id"])
    assert site.start_command("shell", "-c", code).wait_for_exit_code() == -signal.SIGKILL
    assert (site.count_rows("ratings_person"), site.count_rows("ratings_rating")) == (0, 0)
    site.run_command("undo", entry["id"])
    assert (site.count_rows("ratings_person"), site.count_rows("ratings_rating")) == (5, 30)
