import secrets

from django.db import transaction
from django.dispatch import Signal

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.accounts.signing_in import forgive

LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that look alike

password_reset = Signal()  # sent with `user` and `by`, to whatever else lets someone act as the user


def draw_password() -> str:
    return "-".join("".join(secrets.choice(LETTERS) for _ in range(5)) for _ in range(4))


def reset_password(user: User, by: User | None, password: str = "") -> str:
    """Also ends the user's sessions and API tokens, and any pause after failed sign-ins."""
    password = password or draw_password()
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        forgive(user.username)
        audit.record(by, "reset password", user)
        password_reset.send(User, user=user, by=by)
    return password
