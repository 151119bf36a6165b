from django.urls import path

from audience_site.privacy import views

app_name = "privacy"
urlpatterns = [
    path("d/<dataset:dataset>/erase/", views.erase, name="erase"),
    path("d/<dataset:dataset>/erase/<int:pk>/resume/", views.resume, name="resume"),
]
