from typing import Any

from django import forms

from audience_site.datasets.forms import IntoDatasetForm


class ChangeForm(forms.Form):
    url = forms.CharField(
        label="Address",
        required=False,
        max_length=4_000,
        help_text="Leave it empty to keep the present address and password.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false", "hx-preserve": "true"}),
    )
    query = forms.CharField(
        required=False,
        max_length=100_000,
        help_text="For a database. It runs read-only.",
        widget=forms.Textarea({"rows": 4, "class": "mono", "placeholder": "SELECT * FROM customers"}),
    )
    cursor = forms.CharField(
        label="Column that shows what is new",
        required=False,
        help_text="For a database, such as updated_at. Without one, each run reads every row.",
    )
    cron = forms.CharField(
        label="Schedule",
        required=False,
        help_text="In cron's form, and the dataset's time zone. Leave it empty to run only when asked.",
        widget=forms.TextInput({"list": "usual-schedules", "autocomplete": "off"}),
    )

    def address_field(self) -> forms.BoundField:
        """Never sent back, since it holds a password. The browser keeps what was typed."""
        return type(self)(auto_id=self.auto_id)["url"]


class NewForm(ChangeForm, IntoDatasetForm):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "Customers"}))
    dataset_name = forms.CharField(
        label="Name of the new dataset",
        required=False,
        max_length=100,
        help_text="Leave it empty to use the source's.",
    )
    list_name = forms.CharField(
        label="Add its rows to this list",
        required=False,
        help_text="Such as Unsubscribed. Leave it empty for people or events.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["url"].help_text = (
            "postgresql://user:password@host/name, mysql://…, sqlite:///path/shop.db, "
            "file:///folder/orders-*.csv or s3://KEY:SECRET@bucket/orders-*.csv. Logins are encrypted."
        )
