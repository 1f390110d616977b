"""The admin's first page, and the removal of the sample."""

from django.contrib import admin, messages
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from ratings.admin.views.history import get_permitted_operations
from ratings.admin.views.shortcuts import Confirmation, add_success_message, render_admin_page
from ratings.analytics import activity
from ratings.models import ApiToken, Car, ChangeSet, Club, Link, Person, Rating, Tag
from ratings.operations.backups.automatic import get_backup_status
from ratings.services import history, sample_data

# The other models are listed under "All tables".
DASHBOARD_MODELS = (Person, Car, Rating, Tag, Club, User, Link, ApiToken)
REMOVE_SAMPLE_PERMISSIONS = ChangeSet.PERMISSIONS[ChangeSet.Operation.REMOVE_SAMPLE]


def show_dashboard(request: HttpRequest) -> HttpResponse:
    has_sample = sample_data.get_sample_people().exists() or sample_data.get_sample_cars().exists()
    models = {m["model"]: m for app in admin.site.get_app_list(request) for m in app["models"]}
    operations = get_permitted_operations(request)
    change_sets = ChangeSet.objects.exclude_expired().filter(operation__in=operations)
    latest = change_sets.defer_payload().first()
    context = {
        "completed": {
            "name": bool(Club.get_current().name),
            "cars": Car.objects.filter(is_sample=False).exists(),
            "sample": not has_sample,
            "invite": Person.objects.filter(user__is_staff=False).exists(),
        },
        "unclaimed_count": activity.get_unclaimed_people().count(),
        "inactive_count": activity.count_people_without_ratings(),
        "unrated_car_count": activity.get_unrated_cars().count(),
        "can_undo": bool(operations),
        "latest_summary": latest and history.format_summary(latest),
        "backup_status": get_backup_status(),
        "models": [models[model] for model in DASHBOARD_MODELS if model in models],
    }
    return admin.site.index(request, context)


@permission_required(REMOVE_SAMPLE_PERMISSIONS, raise_exception=True)
def remove_sample(request: HttpRequest) -> HttpResponse:
    people = [person.name for person in sample_data.get_sample_people()]
    cars = [car.name for car in sample_data.get_sample_cars()]
    if not (people or cars):
        messages.info(request, _("There is no sample data left."))
        return redirect("admin:index")
    confirmation = Confirmation(request, "post", (people, cars))
    if confirmation.is_confirmed:
        removal = sample_data.remove_sample()
        add_success_message(request, removal.format_summary(), removal.change_set)
        return redirect("admin:index")
    context = {"people": people, "cars": cars, "confirmation": confirmation}
    return render_admin_page(request, "remove_sample", _("Remove the sample?"), **context)
