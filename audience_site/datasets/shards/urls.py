from django.urls import path

from audience_site.datasets.shards import views

app_name = "shards"
urlpatterns = [
    path("shards/", views.index, name="index"),
    path("shards/add/", views.add, name="add"),
    path("shards/change/", views.change, name="change"),
    path("shards/move/", views.move, name="move"),
]
