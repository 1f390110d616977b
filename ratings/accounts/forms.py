"""Forms for joining, signing in, and changing or deleting an account."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ratings.accounts import rate_limits
from ratings.accounts.services import NAME_TAKEN_ON_JOIN, NAME_TAKEN_ON_RENAME
from ratings.models import Person
from ratings.utils import names

PASSWORD_HELP = _("At least 8 characters.")


def _build_name_field(**options: Any) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "username", "autofocus": True})
    return forms.CharField(max_length=names.MAX_NAME_LENGTH, widget=widget, **options)


def _build_password_field(autocomplete: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(strip=False, widget=widget, **options)


def _verify_password(request: HttpRequest, password: str) -> str:
    """Check the signed-in user's `password`, under the same rate limits as signing in."""
    user: Any = request.user
    if not rate_limits.limit_password_attempt(
        request, "", [user], lambda: user.check_password(password)
    ):
        raise forms.ValidationError(_("That is not your password."), code="wrong_password")
    return password


class RequestForm(forms.Form):
    """A form that is bound if `request` is a POST."""

    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(request.POST if request.method == "POST" else None, **options)
        self.request = request


class SignInForm(auth_forms.AuthenticationForm):
    username = _build_name_field(label=_("Your name"))
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": _("That name and password do not match."),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs["maxlength"] = names.MAX_NAME_LENGTH


class NameForm(RequestForm):
    """An available name. One that differs only slightly from another must be confirmed."""

    name = _build_name_field(
        label=_("Your name"),
        help_text=_("As others will see it."),
        validators=[names.validate_name],
    )
    someone_else = forms.BooleanField(
        label=_("I am someone else"), required=False, widget=forms.HiddenInput
    )
    other_people = Person.objects.all()
    taken_name_limit = rate_limits.TAKEN_NAMES
    taken_message = NAME_TAKEN_ON_JOIN
    similar_message = _(
        "Someone here has almost the same name: only accents, ё or punctuation differ. "
        "If it is you, sign in or ask the organiser for your personal link."
    )

    def clean_name(self) -> str:
        name = names.normalize_whitespace(self.cleaned_data["name"])
        same_name = self.other_people.filter_by_name(name)
        if not rate_limits.limit_name_attempt(
            self.request, lambda: not same_name.exists(), self.taken_name_limit
        ):
            raise forms.ValidationError(self.taken_message, code="name_taken")
        if self.other_people.filter(search=names.build_search_key(name), is_sample=False).exists():
            checkbox = self.fields["someone_else"].widget = forms.CheckboxInput()
            if not checkbox.value_from_datadict(self.data, self.files, "someone_else"):
                raise forms.ValidationError(self.similar_message, code="similar_name")
        return name


class RenameForm(NameForm):
    taken_message = NAME_TAKEN_ON_RENAME
    similar_message = _(
        "Someone here has almost the same name: only accents, ё or punctuation differ. "
        "If that is you too, ask the organiser to merge the two."
    )

    def __init__(self, request: HttpRequest, member: Person) -> None:
        super().__init__(request, initial={"name": member.name})
        self.other_people = Person.objects.exclude(pk=member.pk)


class NewPasswordForm(RequestForm):
    password = _build_password_field(
        "new-password",
        label=_("Choose a password"),
        help_text=PASSWORD_HELP,
        validators=[validate_password],
    )

    def __init__(self, request: HttpRequest, *, is_optional: bool = False) -> None:
        super().__init__(request)
        if is_optional:
            self.fields["password"].required = False
            self.fields["password"].label = _("Password (optional)")


class JoinForm(NewPasswordForm, NameForm):
    """A name and an optional password. The invitation displays only the name."""

    def __init__(self, request: HttpRequest, *, is_invited: bool) -> None:
        super().__init__(request, is_optional=True)
        self.fields["name"].widget.attrs["autofocus"] = not request.user.is_authenticated
        if is_invited:
            self.taken_name_limit = rate_limits.INVITED_TAKEN_NAMES
            if "password" not in request.POST:
                del self.fields["password"]


class AdministratorForm(NewPasswordForm):
    username = auth_forms.UsernameField(
        label=_("Username"), max_length=150, validators=[User.username_validator]
    )
    field_order = ["username", "password"]

    def clean_username(self) -> str:
        username: str = self.cleaned_data["username"]
        if User.objects.filter(username=username).exists():
            raise forms.ValidationError(_("This name is already taken."), code="name_taken")
        return username


class FirstPasswordForm(NewPasswordForm):
    """For a signed-in user who has no password to confirm."""

    def save(self) -> User:
        user: Any = self.request.user
        user.set_password(self.cleaned_data["password"])
        user.save(update_fields=["password"])
        return user  # type: ignore[no-any-return]


class ChangePasswordForm(auth_forms.PasswordChangeForm):
    def __init__(self, request: HttpRequest) -> None:
        user: Any = request.user
        super().__init__(user, request.POST if request.method == "POST" else None)
        self.request = request
        self.fields["new_password1"].help_text = PASSWORD_HELP

    def clean_old_password(self) -> str:
        return _verify_password(self.request, self.cleaned_data["old_password"])


class DeleteAccountForm(RequestForm):
    password = _build_password_field("current-password", label=_("Your password"))
    confirm = forms.BooleanField(label=_("I understand that this cannot be undone"))

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        user: Any = request.user
        del self.fields["confirm" if user.has_usable_password() else "password"]

    def clean_password(self) -> str:
        return _verify_password(self.request, self.cleaned_data["password"])
