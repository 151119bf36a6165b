from django.urls import include, path

from audience_site.api import views
from audience_site.api.api import api

tokens = [
    path("", views.index, name="index"),
    path("<int:pk>/revoke/", views.revoke, name="revoke"),
]
urlpatterns = [
    path("tokens/", include((tokens, "api_tokens"))),
    path("api/docs", views.documentation, name="api_docs"),
    path("api/", api.urls),
]
