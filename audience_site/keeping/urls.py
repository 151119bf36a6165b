from django.urls import path

from audience_site.keeping import views

app_name = "keeping"
urlpatterns = [
    path("d/<dataset:dataset>/erase/", views.erase, name="erase"),
    path("d/<dataset:dataset>/erase/<int:pk>/resume/", views.resume, name="resume"),
]
