from django.urls import include, path

from audience_site.connections.views import destinations, syncs

of_destinations = [
    path("", destinations.index, name="index"),
    path("new/<slug:kind>/", destinations.new, name="new"),
    path("<int:pk>/", destinations.edit, name="edit"),
    path("<int:pk>/delete/", destinations.delete, name="delete"),
]
of_syncs = [
    path("syncs/", syncs.index, name="index"),
    path("syncs/<int:pk>/", syncs.detail, name="detail"),
    path("syncs/<int:pk>/run/", syncs.run, name="run"),
    path("syncs/<int:pk>/pause/", syncs.pause, name="pause"),
    path("syncs/<int:pk>/delete/", syncs.delete, name="delete"),
    path("audiences/<int:pk>/syncs/", syncs.of_audience, name="audience"),
    path("audiences/<int:pk>/syncs/to/<int:to>/", syncs.new, name="new"),
]
urlpatterns = [
    path("destinations/", include((of_destinations, "destinations"))),
    path("d/<dataset:dataset>/", include((of_syncs, "syncs"))),
]
