"""Who may do what. Each role can do all that the one before it can."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.db import models

V = TypeVar("V", bound=Callable[..., Any])


class Role(models.TextChoices):
    VIEWER = "viewer"
    MARKETER = "marketer"
    ADMIN = "admin"


VIEWER, MARKETER, ADMIN = Role.VIEWER, Role.MARKETER, Role.ADMIN

public = login_not_required


def allows(held: str, needed: str) -> bool:
    return Role.values.index(held) >= Role.values.index(needed)


def require(role: Role) -> Callable[[V], V]:
    def decorate(view: V) -> V:
        @wraps(view)
        def guarded(request: Any, *args: Any, **kwargs: Any) -> Any:
            if not (request.user.is_authenticated and request.user.has_role(role)):
                raise PermissionDenied(f"This needs the {role} role. An admin can give it to you.")
            return view(request, *args, **kwargs)

        vars(guarded)["required_role"] = role
        return cast(V, guarded)

    return decorate
