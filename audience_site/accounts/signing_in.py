"""Pauses sign-in for a name, or an address, that has failed too often."""

from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac

from audience_site.accounts.models import FailedSignIn
from audience_site.platform import limits
from audience_site.platform.errors import TooManyRequests

PAUSE = timedelta(minutes=limits.SIGN_IN_PAUSE_MINUTES)


def begin_attempt(name: str, address: str) -> None:
    """An attempt counts as failed until it is forgiven, so many at once cannot slip under the limit."""
    FailedSignIn.objects.filter(at__lt=timezone.now() - PAUSE).delete()
    attempt = FailedSignIn.objects.create(name_digest=digest(name), address=address)
    if (
        FailedSignIn.objects.filter(name_digest=attempt.name_digest).count() > limits.FAILED_SIGN_INS
        or FailedSignIn.objects.filter(address=address).count() > limits.FAILED_SIGN_INS_FROM_AN_ADDRESS
    ):
        attempt.delete()
        raise TooManyRequests(
            f"Too many failed sign-ins. Try again in {limits.SIGN_IN_PAUSE_MINUTES} minutes."
        )


def forgive(name: str) -> None:
    FailedSignIn.objects.filter(name_digest=digest(name)).delete()


def digest(name: str) -> str:
    return salted_hmac("sign-in", name.casefold(), algorithm="sha256").hexdigest()
