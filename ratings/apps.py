from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.translation import gettext_lazy as _


class RatingsConfig(AppConfig):
    name = "ratings"
    verbose_name = _("People, cars and ratings")

    def ready(self) -> None:
        from ratings.models import triggers

        # These modules connect the signal receivers that write the privacy log.
        import_module("ratings.services.grants")
        import_module("ratings.services.privacy")
        pre_migrate.connect(triggers.handle_pre_migrate, self)
        post_migrate.connect(triggers.handle_post_migrate, self)
