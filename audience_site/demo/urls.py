from django.urls import path

from audience_site.demo import views

app_name = "demo"
urlpatterns = [path("demo/", views.load, name="load")]
