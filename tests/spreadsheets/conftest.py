import pytest
from django.core.management import CommandError

from tests.support.spreadsheets import dump_tables, get_stored_ratings


@pytest.fixture
def create_file(tmp_path):
    """`create_file("a,b")` writes text or bytes, and returns the path."""

    def write_content(content, name="sheet.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def create_csv(create_file):
    """Like `create_file`, with "|" between the rows."""
    return lambda text: create_file(text.replace("|", "\n"))


@pytest.fixture
def import_ratings(run_command):
    """Imports a file, and returns the ratings that are new or changed."""

    def run_import(path, *arguments):
        before = get_stored_ratings()
        run_command("import_ratings", path, *arguments)
        return get_stored_ratings() - before

    return run_import


@pytest.fixture
def get_import_error(run_command):
    """Runs an import that must fail and change nothing, and returns the exception."""

    def run_import(path, *arguments, command="import_ratings"):
        before = dump_tables()
        with pytest.raises(CommandError) as caught:
            run_command(command, path, *arguments)
        assert dump_tables() == before
        return caught.value.__cause__

    return run_import


@pytest.fixture
def get_error_text(get_import_error):
    return lambda *arguments, **options: str(get_import_error(*arguments, **options))
