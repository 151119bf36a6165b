from django.urls import path

from audience_site.shards import views

app_name = "shards"
urlpatterns = [
    path("shards/", views.index, name="index"),
    path("shards/add/", views.add, name="add"),
]
