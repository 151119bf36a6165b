from django.contrib.auth.views import LogoutView
from django.urls import path

from audience_site.accounts import views
from audience_site.accounts.roles import VIEWER, require

app_name = "accounts"
urlpatterns = [
    path("login/", views.SignIn.as_view(), name="login"),
    path("logout/", require(VIEWER)(LogoutView.as_view()), name="logout"),
    path("password/", views.change_password, name="password"),
    path("users/", views.users, name="users"),
    path("users/<int:pk>/access/", views.change_access, name="access"),
    path("users/<int:pk>/reset/", views.reset, name="reset"),
    path("audit/", views.audit_log, name="audit"),
]
