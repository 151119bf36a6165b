from django.urls import path

from audience_site.imports.feed import views

app_name = "feed"
urlpatterns = [
    path("d/<dataset:dataset>/feed/", views.index, name="index"),
    path("d/<dataset:dataset>/feed/status/", views.status, name="status"),
    path("d/<dataset:dataset>/feed/retry/", views.retry, name="retry"),
    path("d/<dataset:dataset>/feed/discard/", views.discard, name="discard"),
]
