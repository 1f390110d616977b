"""What an import reports, and the error that an option can resolve."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from django.utils.translation import gettext_lazy as _

from ratings.exceptions import UserError
from ratings.spreadsheets.options import format_flag
from ratings.utils import names
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES, format_list

# A command's general advice about an option, where no particular value can be proposed.
HINTS = {
    "column": _(
        "Set a column's role with --column COLUMN=ROLE, where COLUMN is a header or a letter."
    ),
    "person": _("Give the people's column, by header or letter, with --person."),
    "rating": _("--person, --car and --rating also take a list's columns."),
    "layout": _("The layouts are --layout list, people-in-rows and people-in-columns."),
    "ignore": _("To leave a column out, give its header or letter with --ignore."),
    "ignore_rows": _("To leave rows out, give their numbers with --ignore-rows."),
    "no_header": _("If that row is not a header, add --no-header."),
    "encoding": _("--encoding takes the name of any encoding that Python supports."),
}


class Diagnostic(NamedTuple):
    """The occurrences of one condition in a file: their number, and the first few."""

    code: str
    text: str
    total_count: int
    examples: Sequence[str]

    @classmethod
    def from_examples(cls, code: str, text: str, examples: Iterable[str]) -> Self:
        examples = list(examples)
        return cls(code, text, len(examples), examples[:MAX_REPORTED_EXAMPLES])

    @property
    def omitted_count(self) -> int:
        return self.total_count - len(self.examples)

    def __str__(self) -> str:
        return f"{self.text} ({self.total_count}): {format_list(self.examples, self.total_count)}"


class Resolution(NamedTuple):
    """One value of one option, which resolves an `Ambiguity`."""

    text: str
    option: str
    value: str

    def __str__(self) -> str:
        value = shlex.quote(names.replace_control_characters(self.value))
        # argparse would take a separate "-x" for a flag.
        return format_flag(self.option) + ("=" if self.value.startswith("-") else " ") + value


class Ambiguity(NamedTuple):
    """A question about one word, name, row or column, with its possible answers."""

    code: str
    text: str
    resolutions: Sequence[Resolution]
    # Replaces `resolutions` in a command's output, where they are too many to print.
    hint: str = ""

    def __str__(self) -> str:
        lines = [f"{resolution.text}: {resolution}" for resolution in self.resolutions]
        return "\n    ".join([self.text, *([self.hint] if self.hint else lines)])


class AmbiguousInputError(UserError):
    """The file needs corrections or options. `str()` gives the flags that a command takes.

    `hints` are keys of `HINTS`. `proposal` holds `--column` options that apply together.
    """

    def __init__(
        self,
        text: str,
        *hints: str,
        code: str,
        errors: Sequence[Diagnostic] = (),
        ambiguities: Sequence[Ambiguity] = (),
        proposal: Sequence[Resolution] = (),
    ) -> None:
        self.text, self.hints, self.errors, self.proposal = text, hints, errors, proposal
        self.ambiguities = ambiguities[:MAX_REPORTED_EXAMPLES]
        lines = [text, *(f"  {detail}" for detail in (*errors, *self.ambiguities))]
        if proposal:
            lines.append(str(_("Check these roles, and add them to the command:")))
            lines.append("  " + " ".join(map(str, proposal)))
        super().__init__("\n".join([*lines, *(str(HINTS[hint]) for hint in hints)]), code=code)

    @classmethod
    def from_ambiguities(cls, ambiguities: Sequence[Ambiguity], *hints: str) -> Self:
        text = str(_("The file can be read in more than one way."))
        return cls(text, *hints, code=ambiguities[0].code, ambiguities=ambiguities)
