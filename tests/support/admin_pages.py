"""Helpers that submit the admin's forms as a browser does."""

from html.parser import HTMLParser

from django.contrib.auth.models import Permission, User
from django.test import Client

from ratings.models import Rating

PEOPLE, CARS, RATINGS = (f"/admin/ratings/{model}/" for model in ("person", "car", "rating"))


class _FormParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open_element = {}, None

    def handle_starttag(self, tag, attrs):
        field = dict(attrs)
        name, input_type = field.get("name"), field.get("type")
        if tag in ("select", "textarea"):
            self.open_element = tag, name
        elif tag == "option" and "selected" in field:
            self.values.setdefault(self.open_element[1], []).append(field["value"])
        elif (
            tag == "input"
            and name
            and input_type not in ("submit", "file")
            and "disabled" not in field
        ):
            if name == "_selected_action" and input_type == "hidden":
                self.values.setdefault(name, []).append(field["value"])
            elif input_type not in ("checkbox", "radio"):
                self.values[name] = field.get("value") or ""
            elif "checked" in field:
                self.values[name] = field.get("value", "on")

    def handle_data(self, text):
        if self.open_element and self.open_element[0] == "textarea":
            self.values[self.open_element[1]] = text.removeprefix("\n")
            self.open_element = None


def parse_form_values(response):
    """Return the fields that a browser would post from the page if nothing were edited."""
    form = _FormParser()
    form.feed(response.text.partition('id="content"')[2].partition("<footer")[0])
    return form.values


def post_action(client, url, action, objects, **fields):
    selected = [instance.pk for instance in objects]
    return client.post(url, {"action": action, "_selected_action": selected, **fields})


def submit_form(client, url, **edits):
    """Open the form at `url`, save it with `edits`, and follow the redirect."""
    values = parse_form_values(client.get(url))
    return client.post(url, values | edits | {"_save": "1"}, follow=True)


def get_error_codes(response):
    """Return the codes of the errors in the page's form and in its rows."""
    context = response.context
    forms = [context["adminform"].form] if "adminform" in context else context["cl"].formset.forms
    for inline in context.get("inline_admin_formsets", ()):
        forms += inline.formset.forms
    return [
        error.code for form in forms for field in form.errors.as_data().values() for error in field
    ]


def create_staff_client(*codenames):
    user = User.objects.create_user(f"staff-{'-'.join(codenames)}", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client = Client()
    client.force_login(user)
    return client


def get_admin_url(instance, view="change"):
    return f"/admin/{instance._meta.app_label}/{instance._meta.model_name}/{instance.pk}/{view}/"


def get_rating(person, car):
    return Rating.objects.get(person__name=person, car__name=car)


def get_row_prefix(form, rating):
    """Return the prefix of the rating's row, in the change list or on its person's page."""
    return next(k[:-3] for k, v in form.items() if k.endswith("-id") and v == str(rating.pk))
