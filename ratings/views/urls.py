from django.contrib.auth.decorators import login_not_required
from django.urls import path, re_path
from django.views.generic import TemplateView
from django.views.i18n import set_language

from ratings.views import account, add_car, cars, club, comparison, meeting, people, recommendations
from ratings.views.auth import create_own_person, follow_link, join_site, sign_in, sign_out
from ratings.views.car_lists import show_shortlist, update_car_list
from ratings.views.ratings import list_own_ratings, rate_car
from ratings.views.recommendations import show_group_recommendations

# On a private site, only views marked `login_not_required` are open to anonymous users.
about = login_not_required(TemplateView.as_view(template_name="about.html"))

urlpatterns = [
    path("", people.show_home, name="people"),
    path("club/", club.show_club, name="club"),
    path("club/live/", meeting.show_live_screen, name="live"),
    path("people/", people.list_people, name="everyone"),
    path("people/<int:pk>/", people.show_person, name="person"),
    path("people/<int:pk>/ratings/", people.list_person_ratings, name="person-ratings"),
    path("people/<int:pk>/compare/", comparison.choose_comparison, name="choose-other"),
    path("people/<int:pk>/compare/<int:other_pk>/", comparison.compare_people, name="compare"),
    path("people/<int:pk>/cars/<int:car_pk>/", recommendations.show_explanation, name="why"),
    path("together/", show_group_recommendations, name="together"),
    path("cars/", cars.list_cars, name="cars"),
    path("cars/<int:pk>/", cars.show_car, name="car"),
    path(
        "cars/<int:pk>/photo/<slug:version>.webp", cars.show_photo, {"size": "image"}, "car-photo"
    ),
    path(
        "cars/<int:pk>/thumbnail/<slug:version>.webp",
        cars.show_photo,
        {"size": "thumbnail"},
        "car-thumbnail",
    ),
    path("cars/add/", add_car.add_car, name="add-car"),
    path("cars/<int:pk>/rate/", rate_car, name="rate"),
    path("cars/<int:pk>/mark/", update_car_list, name="mark"),
    path("me/", list_own_ratings, name="me"),
    path("me/result/", meeting.show_result, name="result"),
    path("me/shortlist/", show_shortlist, name="shortlist"),
    path("me/name/", create_own_person, name="introduce"),
    path("me/account/", account.show_account, name="account"),
    path("me/rename/", account.rename_self, name="rename"),
    path("me/hide/", account.set_hidden, name="hide"),
    re_path(r"^me/ratings\.(?P<extension>csv|xlsx)$", account.download_own_data, name="download"),
    path("me/password/", account.change_password, name="change-password"),
    path("me/delete/", account.delete_account, name="leave"),
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-out/", sign_out, name="sign-out"),
    path("join/", join_site, name="join"),
    path("join/<slug:token>/", join_site, name="join"),
    path("link/<slug:token>/", follow_link, name="link"),
    path("how-it-works/", about, name="about"),
    path("language/", login_not_required(set_language), name="set_language"),
]
