from django.urls import include, path

from carsite import error_views

urlpatterns = [
    path("", include("ratings.views.urls")),
    path("admin/", include("ratings.admin.urls")),
    path("api/", include("ratings.api.urls")),
]

handler400 = error_views.render_bad_request
handler403 = error_views.render_forbidden
handler404 = error_views.render_not_found
handler500 = error_views.render_server_error
