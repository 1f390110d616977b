from typing import Any

from ratings.management import base
from ratings.services import sample_data


class Command(base.Command):
    help = "Remove the sample people, and the sample cars that nobody else has rated."

    def handle(self, **options: Any) -> None:
        self.stdout.write(sample_data.remove_sample().format_summary())
