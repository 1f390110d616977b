from django.contrib.auth.forms import AdminPasswordChangeForm
from django.contrib.auth.models import User


class PasswordOnlyChangeForm(AdminPasswordChangeForm[User]):
    """Saves only the password: the row was read, without a lock, before the slow hash."""

    def save(self, commit: bool = True) -> User:
        user = super().save(commit=False)
        user.save(update_fields=["password"])
        return user
