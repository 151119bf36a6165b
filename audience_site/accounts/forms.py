from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm

from audience_site.accounts.models import User
from audience_site.accounts.signing_in import begin_attempt, forgive
from audience_site.platform.errors import TooManyRequests
from audience_site.platform.web import client_address

NAME_TAKEN = "There is already a user with that name."


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "That username and password do not match an active user."
    }

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        name = self.cleaned_data.get("username", "")
        try:
            begin_attempt(name, client_address(self.request))
        except TooManyRequests as error:
            raise forms.ValidationError(str(error), code="paused") from None
        cleaned = super().clean()
        if self.get_user():
            forgive(name)
        return cleaned


class NewUserForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username", "role"]

    def clean_username(self) -> str:
        name: str = User.normalize_username(self.cleaned_data["username"])
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError(NAME_TAKEN)
        return name
