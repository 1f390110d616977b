"""Credentials: one-time links, the invitation and API tokens."""

from typing import Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratings.models.core import Person
from ratings.utils import names


class LinkQuerySet(models.QuerySet["Link"]):
    def exclude_expired(self) -> Self:
        return self.filter(expires_at__gt=timezone.now())


class Link(models.Model):
    """A one-time link that signs `person` in or, without one, creates the first administrator."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    person = models.ForeignKey(
        Person, models.CASCADE, null=True, related_name="links", verbose_name=_("person")
    )
    expires_at = models.DateTimeField(_("expires at"))

    objects = LinkQuerySet.as_manager()

    class Meta:
        verbose_name = _("personal link")
        verbose_name_plural = _("personal links")

    def __str__(self) -> str:
        return str(self.person or _("first administrator"))


class Invitation(models.Model):
    """Lets anyone who has it join a private site. There is one at a time."""

    token = models.CharField(max_length=64, editable=False)

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitation")

    def __str__(self) -> str:
        return str(self._meta.verbose_name)


class ApiToken(models.Model):
    name = models.CharField(_("used by"), max_length=names.MAX_NAME_LENGTH)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    can_write = models.BooleanField(
        _("can write"), default=False, help_text=_("Without this, the token can only read.")
    )
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name
