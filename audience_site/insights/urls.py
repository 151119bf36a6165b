from django.urls import path

from audience_site.insights import views

app_name = "insights"
urlpatterns = [
    path("d/<dataset:dataset>/insights/", views.panel, name="panel"),
    path("d/<dataset:dataset>/audiences/<int:pk>/members/", views.members, name="members"),
    path("d/<dataset:dataset>/people/", views.person, name="person"),
    path("d/<dataset:dataset>/compare/", views.compare, name="compare"),
]
