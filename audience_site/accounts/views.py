from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from audience_site.accounts import audit
from audience_site.accounts.forms import AccessForm, NewUserForm, SignInForm
from audience_site.accounts.models import AuditEntry, User
from audience_site.accounts.passwords import draw_password, reset_password
from audience_site.accounts.roles import ADMIN, VIEWER, Role, require
from audience_site.web import Request, search_text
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
    update_session_auth_hash(request, form.save())
    audit.record(request.user, "changed password", request.user)
    messages.success(request, "Your password is changed, and you are signed out everywhere else.")
    return redirect("/")


@require(ADMIN)
def users(request: Request) -> HttpResponse:
    form = NewUserForm(request.POST if request.method == "POST" else None, initial={"role": Role.MARKETER})
    if not form.is_valid():
        return show_users(request, form)
    password = draw_password()
    user = User.objects.create_user(password=password, **form.cleaned_data)
    audit.record(request.user, "added user", user, role=user.role)
    return show_users(request, handed_to=user, password=password)


@require(ADMIN)
@require_POST
def change_access(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    form = AccessForm(request.POST, instance=user)
    if not form.is_valid():
        raise BadInput(f"Choose a role: {', '.join(Role.values)}.")
    with transaction.atomic():
        form.save()
        if not User.objects.filter(role=ADMIN, is_active=True).exists():
            raise BadInput(f"{user} is the only admin. Make someone else an admin first.")
        if "role" in form.changed_data:
            audit.record(request.user, "changed role", user, role=user.role)
        if "is_active" in form.changed_data:
            audit.record(request.user, "enabled user" if user.is_active else "disabled user", user)
    messages.success(
        request, f"{user} now has the {user.role} role." if user.is_active else f"{user} is disabled."
    )
    return redirect("/" if user == request.user else "accounts:users")


@require(ADMIN)
@require_POST
def reset(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    if user == request.user:
        return redirect("accounts:password")
    return show_users(request, handed_to=user, password=reset_password(user, by=request.user))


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
