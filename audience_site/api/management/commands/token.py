from typing import Any

from django.core.management import CommandParser

from audience_site.accounts.models import User
from audience_site.accounts.roles import Role
from audience_site.api import tokens
from audience_site.platform.commands import Command as Base


class Command(Base):
    help = "Print a new API token for a user. Revoke it on the site's API tokens page."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--role", choices=Role.values, help="default: the user's own")
        parser.add_argument("--name", default="Command line", help="what it is for")

    def handle(self, **options: Any) -> None:
        user = User.objects.named(options["user"])
        self.stdout.write(tokens.issue(None, user, options["name"], options["role"] or user.role))
