import sys
from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser

from audience_site.accounts.models import User
from audience_site.accounts.passwords import reset_password
from audience_site.platform import commands


class Command(commands.Command):
    help = "Give a user a new password, and print it. Their sessions and API tokens end."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--ask", action="store_true", help="type the password, or pipe it in, instead")

    def handle(self, *, user: str, ask: bool, **options: Any) -> None:
        found = User.objects.named(user)
        password = reset_password(found, by=None, password=read_password() if ask else "")
        self.say(f"{found} has a new password{'' if found.is_active else ', but is disabled'}.")
        if not ask:
            self.stdout.write(password)


def read_password() -> str:
    password = getpass("New password: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    try:
        validate_password(password)
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return password
