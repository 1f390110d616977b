"""The organiser's pages. Importing a module of `model_admins` registers its models."""

from django.apps import apps
from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from ratings.admin.model_admins import (
    aliases,
    auth,
    cars,
    club,
    import_profiles,
    neighbours,
    people,
    ratings,
)

__all__ = ["aliases", "auth", "cars", "club", "import_profiles", "neighbours", "people", "ratings"]

admin.site.index_title = _("Run the site")
admin.site.index_template = "admin/dashboard.html"
# Apps are listed by name, and this one belongs last.
apps.get_app_config("auth").verbose_name = _("Users and groups")
