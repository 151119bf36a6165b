from django.urls import include, path

from audience_site.audiences.lists import views

app_name = "lists"
in_dataset = [
    path("", views.index, name="index"),
    path("new/", views.new, name="new"),
    path("freeze/", views.freeze, name="freeze"),
    path("freeze/<int:pk>/", views.freezing, name="freezing"),
    path("<list_id>/", views.detail, name="detail"),
    path("<list_id>/change/", views.change, name="change"),
    path("<list_id>/unmatched/", views.unmatched, name="unmatched"),
    path("<list_id>/put-back/", views.put_back, name="put_back"),
    path("<list_id>/rename/", views.rename, name="rename"),
    path("<list_id>/delete/", views.delete, name="delete"),
]
urlpatterns = [path("d/<dataset:dataset>/lists/", include(in_dataset))]
