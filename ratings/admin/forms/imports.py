"""The forms of an import: the file, and the options for reading it."""

import re
from typing import Any

from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from ratings.constants import MAX_SCORE
from ratings.exceptions import UserError
from ratings.spreadsheets.options import REPEATABLE_OPTIONS, ImportLimits, Layout
from ratings.spreadsheets.readers.csv_reader import LEGACY_ENCODINGS, RARE_ENCODINGS
from ratings.spreadsheets.readers.dispatch import check_file_size
from ratings.utils.quoting import quote_text

AUTOMATIC = ("", _("Automatic"))
# The name under which pasted text is stored. A browser sends no file with this name.
PASTED_FILE_NAME = "\N{CLIPBOARD}"


class UploadForm(forms.Form):
    """Takes a file or pasted text. Either way, `cleaned_data` has a `file`."""

    text = forms.CharField(
        label=_("Paste the cars' names, one a line, or rows copied from a spreadsheet"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8, "placeholder": "Skoda Fabia\nVolvo V60\nMazda MX-5"}),
    )
    file = forms.FileField(
        label=_("Or choose a file"),
        required=False,
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx,.xlsm,.xlsb,.xls,.ods,.zip"}),
    )

    def __init__(self, limits: ImportLimits, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.limits = limits

    def clean(self) -> dict[str, Any]:
        text, file = self.cleaned_data.get("text", ""), self.cleaned_data.get("file")
        if bool(text.strip()) == bool(file) and not self.errors:
            message = (
                _("Either paste a list or choose a file.")
                if "text" in self.data
                else _("Choose a file.")
            )
            raise forms.ValidationError(message, "no_input")
        file = file or SimpleUploadedFile(PASTED_FILE_NAME, text.encode("utf-8-sig"))
        try:
            check_file_size(file.size or 0, self.limits)
        except UserError as error:
            raise forms.ValidationError(str(error), error.code) from None
        return {"file": file}


class RepeatableField(forms.Field):
    widget = forms.MultipleHiddenInput

    def __init__(self, option: str) -> None:
        super().__init__(required=False)
        self.pattern = re.compile(REPEATABLE_OPTIONS[option], re.DOTALL)

    def to_python(self, value: Any) -> list[str]:
        for text in value or ():
            if not self.pattern.fullmatch(text) or "\0" in text:
                message = _("%(text)s is not understood. Untick it, and try again.")
                raise forms.ValidationError(message % {"text": quote_text(text)}, "invalid")
        return list(value or ())


class OptionsForm(forms.Form):
    """Each field has the name of the `ImportOptions` field that it sets."""

    sheet = forms.CharField(label=_("Sheet"), required=False, strip=False, widget=forms.Select)
    layout = forms.ChoiceField(
        label=_("Layout"), required=False, choices=[AUTOMATIC, *Layout.choices]
    )
    out_of = forms.DecimalField(
        label=_("Ratings are out of"),
        help_text=_("For a scale up to 10, type 10: ratings are converted to 0 to 5."),
        required=False,
        widget=forms.NumberInput({"placeholder": MAX_SCORE, "step": "any"}),
        min_value=1,
        max_value=1000,
        decimal_places=2,
    )
    offset = forms.TypedChoiceField(
        label=_("A rating of 0 is written as"),
        required=False,
        coerce=int,
        choices=[AUTOMATIC, (0, "0"), (1, "1")],
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"),
        required=False,
        choices=[
            AUTOMATIC,
            *((name, name) for name in ["utf-8", "utf-16", *LEGACY_ENCODINGS, *RARE_ENCODINGS]),
        ],
    )
    no_header = forms.BooleanField(label=_("The first row is not a header"), required=False)
    forget = forms.BooleanField(
        label=_("Forget the answers given for these headers"), required=False
    )
    overwrite = forms.BooleanField(
        label=_("Replace ratings that were set or cleared on the site"), required=False
    )
    remove_sample = forms.BooleanField(label=_("Remove the sample people first"), required=False)

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data, label_suffix="")
        self.fields |= {option: RepeatableField(option) for option in REPEATABLE_OPTIONS}


def normalize_options(data: QueryDict) -> QueryDict:
    """Return the options in `data`, sorted. A field `answer-N` has the value OPTION:VALUE."""
    pairs = [(name, value) for name, values in data.lists() for value in values if value.strip()]
    answers = [value.partition(":")[::2] for name, value in pairs if name.startswith("answer-")]
    # An answer replaces the value of a single-valued option.
    replaced = {name for name, _value in answers} - REPEATABLE_OPTIONS.keys()
    options = QueryDict(mutable=True)
    for name, value in sorted({*(pair for pair in pairs if pair[0] not in replaced), *answers}):
        if name in OptionsForm.base_fields or name in REPEATABLE_OPTIONS:
            options.appendlist(name, value)
    return options
