from django.urls import include, path

from audience_site.campaigns.views import history, overview, priorities, results, splits

app_name = "campaigns"
in_dataset = [
    path("campaigns/", overview.index, name="index"),
    path("campaigns/cap/", overview.cap, name="cap"),
    path("campaigns/global-holdout/", overview.global_holdout, name="global_holdout"),
    path("campaigns/experiments/<int:pk>/", results.detail, name="results"),
    path("campaigns/experiments/<int:pk>/end/", results.end, name="end"),
    path("campaigns/priorities/", priorities.create, name="new_priority"),
    path("campaigns/priorities/<int:pk>/", priorities.detail, name="priority"),
    path("campaigns/priorities/<int:pk>/delete/", priorities.delete, name="delete_priority"),
    path("audiences/<int:pk>/experiments/", splits.index, name="splits"),
    path("audiences/<int:pk>/experiments/power/", splits.power, name="power"),
    path("audiences/<int:pk>/history/", history.index, name="history"),
    path("splits/<int:pk>/keep/", splits.keep, name="keep_split"),
    path("splits/<int:pk>/end/", splits.end, name="end_split"),
    path("exports/<int:pk>/sent/", overview.mark_sent, name="mark_sent"),
]
urlpatterns = [path("d/<dataset:dataset>/", include(in_dataset))]
