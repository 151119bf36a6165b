from django.urls import path

from audience_site.jobs import views

app_name = "jobs"
urlpatterns = [
    path("jobs/<int:pk>/", views.progress, name="progress"),
    path("jobs/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("alerts/", views.alerts_page, name="alerts"),
    path("alerts/channels/<int:pk>/test/", views.test_channel, name="test_channel"),
    path("alerts/channels/<int:pk>/delete/", views.delete_channel, name="delete_channel"),
]
