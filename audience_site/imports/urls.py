from django.urls import path

from audience_site.imports import views

app_name = "imports"
urlpatterns = [
    path("imports/", views.index, name="list"),
    path("imports/new/", views.new, name="new"),
    path("imports/<int:pk>/", views.detail, name="detail"),
    path("imports/<int:pk>/choose/", views.choose, name="choose"),
    path("imports/<int:pk>/apply/", views.apply, name="apply"),
    path("imports/<int:pk>/discard/", views.discard, name="discard"),
    path("imports/<int:pk>/rejected/", views.rejected, name="rejected"),
]
