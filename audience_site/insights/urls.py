from django.urls import path

from audience_site.insights.views import groups, individuals

app_name = "insights"
urlpatterns = [
    path("d/<dataset:dataset>/insights/", groups.panel, name="panel"),
    path("d/<dataset:dataset>/insights/arrange/", groups.arrange, name="arrange"),
    path("d/<dataset:dataset>/audiences/<int:pk>/activity/", groups.activity, name="activity"),
    path("d/<dataset:dataset>/audiences/rfm/", groups.rfm, name="rfm"),
    path("d/<dataset:dataset>/compare/", groups.compare, name="compare"),
    path("d/<dataset:dataset>/audiences/<int:pk>/members/", individuals.members, name="members"),
    path("d/<dataset:dataset>/people/", individuals.person, name="person"),
]
