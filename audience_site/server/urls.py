from django.urls import path

from audience_site.server import views

app_name = "server"
urlpatterns = [
    path("healthz", views.health, name="health"),
    path("metrics", views.prometheus, name="metrics"),
]
