from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.core.paginator import Paginator
from django.db import IntegrityError
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from audience_site.accounts import access, audit
from audience_site.accounts.forms import NAME_TAKEN, NewUserForm, SignInForm
from audience_site.accounts.models import AuditEntry, User
from audience_site.accounts.once import shown_once
from audience_site.accounts.passwords import draw_password, reset_password
from audience_site.accounts.roles import ADMIN, VIEWER, Role, require
from audience_site.accounts.web import Request
from audience_site.platform.web import search_text
from meeseeks_core import BadInput


class SignIn(LoginView):
    template_name = "accounts/login.html"
    form_class = SignInForm
    redirect_authenticated_user = True

    def form_invalid(self, form: SignInForm) -> HttpResponse:  # type: ignore[override]
        response = super().form_invalid(form)
        if form.has_error("__all__", "paused"):
            response.status_code = 429
        return response


@require(VIEWER)
def change_password(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/password.html", {"form": form})
    form.save(commit=False).save(update_fields=["password"])  # not a role that an admin has just changed
    update_session_auth_hash(request, request.user)
    audit.record(request.user, "changed password", request.user)
    messages.success(request, "Your password is changed, and you are signed out everywhere else.")
    return redirect("/")


@require(ADMIN)
def users(request: Request) -> HttpResponse:
    form = NewUserForm(request.POST if request.method == "POST" else None, initial={"role": Role.MARKETER})
    if not form.is_valid():
        return show_users(request, form)
    password = draw_password()
    try:
        user = User.objects.create_user(password=password, **form.cleaned_data)
    except IntegrityError:  # a colleague added the same name while the password was being hashed
        form.add_error("username", NAME_TAKEN)
        return show_users(request, form)
    audit.record(request.user, "added user", user, role=user.role)
    return hand_over(request, user, password)


@require(ADMIN)
@require_POST
def change_access(request: Request, pk: int) -> HttpResponse:
    user, form = get_object_or_404(User, pk=pk), request.POST
    try:
        if "is_active" in form:
            access.set_active(request.user, user, form["is_active"] == "true")
        else:
            access.set_role(request.user, user, form.get("role", ""), form.get("was", user.role))
        messages.success(
            request, f"{user} has the {user.role} role, and is {'enabled' if user.is_active else 'disabled'}."
        )
    except BadInput as error:
        messages.error(request, str(error))
    return redirect("accounts:users" if user != request.user or user.is_admin else "/")


@require(ADMIN)
@require_POST
def reset(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    if user == request.user:
        return redirect("accounts:password")
    return hand_over(request, user, reset_password(user, by=request.user))


def hand_over(request: Request, user: User, password: str) -> HttpResponse:
    return shown_once(show_users(request, handed_to=user, password=password), reverse("accounts:users"))


def show_users(request: Request, form: NewUserForm | None = None, **handover: object) -> HttpResponse:
    context = {
        "users": User.objects.order_by("-is_active", "username"),
        "roles": Role.choices,
        "form": form or NewUserForm(initial={"role": Role.MARKETER}),
    }
    return render(request, "accounts/users.html", context | handover)


@require(ADMIN)
@require_safe
def audit_log(request: Request) -> HttpResponse:
    search = search_text(request, "q")
    entries = AuditEntry.objects.select_related("user")
    for word in search.split():
        entries = entries.filter(
            Q(user__username__icontains=word) | Q(action__icontains=word) | Q(subject__icontains=word)
        )
    page = Paginator(entries, 50).get_page(request.GET.get("page"))
    return render(request, "accounts/audit.html", {"page": page, "search": search})
