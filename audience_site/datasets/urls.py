from django.urls import path

from audience_site.datasets.views import datasets, spec

app_name = "datasets"
urlpatterns = [
    path("", datasets.home, name="home"),
    path("data/", datasets.index, name="list"),
    path("data/<dataset:dataset>/", spec.overview, name="spec"),
    path("data/<dataset:dataset>/rename/", datasets.rename, name="rename"),
    path("data/<dataset:dataset>/currency/", datasets.currency, name="currency"),
    path("data/<dataset:dataset>/delete/", datasets.delete, name="delete"),
    path("data/<dataset:dataset>/settings/", spec.edit_settings, name="settings"),
    path("data/<dataset:dataset>/new-field/", spec.add_field, name="add_field"),
    path("data/<dataset:dataset>/fields/<str:key>/", spec.edit_field, name="field"),
    path("data/<dataset:dataset>/fields/<str:key>/delete/", spec.drop_field, name="drop_field"),
]
