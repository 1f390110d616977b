"""Import options that are stored for reuse."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class ImportProfile(models.Model):
    """The options given for a sheet with certain headers. See `spreadsheets.importer.profiles`."""

    # A `ChangeSet.Operation`: ratings or cars.
    operation = models.CharField(max_length=16)
    header_hashes = models.JSONField()
    # The first headers, or their letters if they are people's names.
    title = models.TextField(_("headers"))
    answers = models.JSONField()
    updated_at = models.DateTimeField(_("when"), auto_now=True)

    class Meta:
        default_permissions = ()
        verbose_name = _("remembered answers")
        verbose_name_plural = _("remembered answers")

    def __str__(self) -> str:
        return self.title
