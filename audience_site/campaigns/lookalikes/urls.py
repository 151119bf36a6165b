from django.urls import include, path

from audience_site.campaigns.lookalikes import views

app_name = "lookalikes"
of_audience = [
    path("", views.detail, name="detail"),
    path("train/", views.train, name="train"),
    path("reach/", views.reach, name="reach"),
    path("save/", views.save, name="save"),
    path("delete/", views.delete, name="delete"),
]
urlpatterns = [path("d/<dataset:dataset>/audiences/<int:pk>/lookalikes/", include(of_audience))]
