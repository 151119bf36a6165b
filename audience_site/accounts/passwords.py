import secrets

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.accounts.signing_in import forgive

LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that look alike


def draw_password() -> str:
    return "-".join("".join(secrets.choice(LETTERS) for _ in range(5)) for _ in range(4))


def reset_password(user: User, by: User | None, password: str = "") -> str:
    """Also ends the user's sessions, and any pause after failed sign-ins."""
    password = password or draw_password()
    user.set_password(password)
    user.save(update_fields=["password"])
    forgive(user.username)
    audit.record(by, "reset password", user)
    return password
