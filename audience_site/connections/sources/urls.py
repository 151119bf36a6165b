from django.urls import path

from audience_site.connections.sources import views
from audience_site.connections.sources.tracking import endpoint, pages

app_name = "sources"
urlpatterns = [
    path("sources/", views.index, name="index"),
    path("sources/new/", views.new, name="new"),
    path("sources/<int:pk>/", views.detail, name="detail"),
    path("sources/<int:pk>/run/", views.run, name="run"),
    path("sources/<int:pk>/remove/", views.remove, name="remove"),
    path("d/<dataset:dataset>/tracking/", pages.index, name="tracking"),
    path("d/<dataset:dataset>/tracking/add/", pages.add_unknown, name="add_unknown"),
    path("d/<dataset:dataset>/tracking/keys/<int:pk>/revoke/", pages.revoke, name="revoke"),
    path("v1/<slug:call>", endpoint.receive, name="receive"),
]
