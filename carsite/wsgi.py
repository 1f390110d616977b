"""The WSGI application, for servers other than `serve`."""

import os
from importlib import import_module

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "carsite.settings")
application = get_wsgi_application()
import_module("ratings.operations.scheduler").start_scheduler()
