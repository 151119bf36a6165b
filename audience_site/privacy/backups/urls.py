from django.urls import path

from audience_site.privacy.backups import views

app_name = "backups"
urlpatterns = [
    path("backups/", views.index, name="index"),
    path("backups/make/", views.make, name="make"),
    path("backups/delete/", views.delete, name="delete"),
]
