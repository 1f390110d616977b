import time
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ratings import similarity
from ratings.management import base
from ratings.utils.formatting import format_fixed


class Command(base.Command):
    help = "Compute and store everyone's 20 most similar people."

    def handle(self, **options: Any) -> None:
        start = time.perf_counter()
        with self.show_progress(_("Comparing everyone")) as progress:
            count = similarity.recompute(progress)
        summary = ngettext(
            "Stored the most similar people for %(count)d person in %(seconds)s s.",
            "Stored the most similar people for %(count)d people in %(seconds)s s.",
            count,
        )
        seconds = format_fixed(time.perf_counter() - start, 1)
        self.stdout.write(summary % {"count": count, "seconds": seconds})
