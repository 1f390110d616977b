"""The entry point of `manage.py` and of the installed `carsite` command."""

import gc
import io
import os
import signal
import sys
import time
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import Error

from carsite.configuration import load_environment_file
from ratings.db.errors import explain_database_error
from ratings.exceptions import is_out_of_memory
from ratings.operations.data_directory import transfer_new_files

OUT_OF_MEMORY_MESSAGE = "There is not enough memory. Close other programs, or raise the limit."


def main() -> None:
    start_time = time.time()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An encoding error while printing a name must not fail a command that has committed.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _apply_env_file_option()
        # Django would report an invalid setting as "unknown command".
        settings = import_module(
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "carsite.settings")
        )
        with transfer_new_files(settings.DATA_DIR, since=start_time):
            execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except Error as error:
        if "--traceback" in sys.argv:
            raise
        sys.exit(f"{explain_database_error(error)} ({error})")
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(OUT_OF_MEMORY_MESSAGE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    # Garbage collection of Django's and Numba's objects at exit would slow `similar` by 20%.
    gc.freeze()


def _apply_env_file_option() -> None:
    """Handle `carsite --env-file FILE COMMAND`. Django parses arguments after loading settings."""
    match sys.argv[1:]:
        case ["--env-file", path, *command]:
            load_environment_file(path)
            sys.argv[1:] = command
