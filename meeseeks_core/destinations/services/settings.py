"""What a destination asks an admin for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from meeseeks_core.errors import BadInput

CHANNELS = {"email": "Email", "phone": "Phone", "ads": "Ads"}
WEB_ADDRESS = r"https?://[^\s/?#@]+([/?][!-~]*)?"
_LONGEST = 2_000


@dataclass(frozen=True)
class Setting:
    key: str
    label: str
    help: str = ""
    required: bool = True
    secret: bool = False
    pattern: str = r"[!-~]+"  # what a header can carry
    expected: str = "plain letters, digits and punctuation, with no spaces"
    choices: Mapping[str, str] = field(default_factory=dict)

    def checked(self, value: str) -> str:
        """The message never repeats the value, which may be a credential."""
        if not (value := value.strip()):
            if self.required:
                raise BadInput(f"{self.label} ({self.key}) is missing.")
        elif self.choices:
            if value not in self.choices:
                raise BadInput(f"{self.label} ({self.key}) must be one of: {', '.join(self.choices)}.")
        elif len(value) > _LONGEST or not re.fullmatch(self.pattern, value):
            raise BadInput(f"{self.label} ({self.key}) must be {self.expected}.")
        return value


def digits(key: str, label: str, help: str = "", *, required: bool = True) -> Setting:
    return Setting(key, label, help, required, pattern=r"[0-9]{1,30}", expected="digits only")


def other_address(key: str, label: str) -> Setting:
    help = "Leave it empty, unless calls go through a gateway of yours."
    return Setting(key, label, help, False, pattern=WEB_ADDRESS, expected="an http:// or https:// address")


API_URL = other_address("api_url", "API address")
CHANNEL = Setting(
    "channel",
    "Channel",
    'What the receiver uses people for. With none, the "never export" rules of every channel apply.',
    required=False,
    choices=CHANNELS,
)
