"""Failures of work that nobody is watching: shown on every admin's pages, and sent to each channel once."""

from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.core.validators import validate_email
from django.http import HttpRequest

from audience_site.jobs.models import Alert, AlertChannel
from audience_site.platform.credentials import hide, seal, unseal
from meeseeks_core import BadInput

TIMEOUT_SECONDS = 10
_MAIL_PORTS = {"smtp": 587, "smtps": 465}


def report(key: str, title: str, problem: str, url: str = "") -> None:
    """Safe to repeat. The title leaves the site, so it must name no person."""
    Alert.objects.update_or_create({"title": title, "problem": problem, "url": url}, key=key)


def clear(key: str) -> None:
    Alert.objects.filter(key=key).delete()


def banner(request: HttpRequest) -> dict[str, Any]:
    """The query is made only by a page that shows them."""
    return {"alerts": Alert.objects.all()}


def add_channel(url: str, to: str = "", sender: str = "") -> AlertChannel:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or parts.scheme not in ("http", "https", *_MAIL_PORTS):
            raise ValueError
    except ValueError:
        raise BadInput(
            "The address must start with https://, smtp:// or smtps://, and name a host."
        ) from None
    is_mail = parts.scheme in _MAIL_PORTS
    try:
        for address in (to, sender or to) if is_mail else ():
            validate_email(address)
    except ValidationError:
        raise BadInput("A mail server needs a valid address to send to, and to send from.") from None
    return AlertChannel.objects.create(
        label=to if is_mail else f"the webhook at {parts.hostname}",
        credentials=seal({"url": url, "to": to, "sender": sender or to}),
    )


def send_new() -> None:
    """A channel that cannot be reached is tried again the next time."""
    for channel in AlertChannel.objects.all():
        for alert in Alert.objects.exclude(told=channel):
            if not send(channel, alert.title, alert.url):
                break
            alert.told.add(channel)


def send(channel: AlertChannel, title: str, page: str = "") -> bool:
    link = settings.PUBLIC_URL.geturl().rstrip("/") + (page or "/alerts/")
    problem, url = "", ""
    try:
        address = unseal(channel.credentials)
        deliver = _mail if urlsplit(url := address["url"]).scheme in _MAIL_PORTS else _post
        deliver(address, f"Meeseeks: {' '.join(title.split())}.", link)
    except (BadInput, OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        parts = urlsplit(url)
        problem = hide(str(error), [parts.password or "", parts.path.strip("/"), parts.query])
    AlertChannel.objects.filter(pk=channel.pk).update(problem=problem)
    return not problem


def _post(address: dict[str, str], title: str, link: str) -> None:
    """Slack's incoming webhooks read &, < and > as markup."""
    text = title.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + f" {link}"
    reply = urllib3.request(
        "POST", address["url"], json={"text": text}, timeout=TIMEOUT_SECONDS, retries=False, redirect=False
    )
    if reply.status >= 300:
        raise BadInput(f"It answered with the status {reply.status}.")


def _mail(address: dict[str, str], title: str, link: str) -> None:
    parts = urlsplit(address["url"])
    server = EmailBackend(
        parts.hostname,
        parts.port or _MAIL_PORTS[parts.scheme],
        unquote(parts.username or ""),
        unquote(parts.password or ""),
        use_ssl=parts.scheme == "smtps",
        use_tls=parts.scheme == "smtp" and bool(parts.password),  # a password never travels in the clear
        timeout=TIMEOUT_SECONDS,
    )
    EmailMessage(title, f"{title}\n\n{link}", address["sender"], [address["to"]], connection=server).send()
