"""The first page, and the admin's list of datasets."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, VIEWER, require
from audience_site.accounts.web import Request
from audience_site.datasets import lifecycle
from audience_site.datasets.forms import DatasetForm
from audience_site.datasets.models import DEMO, Dataset


class CurrencyForm(forms.Form):
    currency = forms.RegexField(
        r"^[A-Za-z]{3}$",
        required=False,
        strip=True,
        widget=forms.TextInput({"class": "short", "maxlength": 3}),
        help_text="Its three-letter code, such as USD, EUR or SEK. Leave it empty to show bare numbers.",
        error_messages={"invalid": "A currency's code has three letters, such as EUR."},
    )


@require(VIEWER)
@require_safe
def home(request: Request) -> HttpResponse:
    """A welcome until there is data of one's own; from then on, straight to the audiences."""
    datasets = list(Dataset.objects.live())
    if own := [each for each in datasets if each.name != DEMO]:
        last = [each for each in datasets if each.key == request.session.get("dataset")]
        return redirect("audiences:list", (last or own)[0])
    context = {"demo": datasets[0], "size": datasets[0].open().count()} if datasets else {}
    return render(request, "datasets/home.html", context)


@require(ADMIN)
@require_safe
def index(request: Request) -> HttpResponse:
    rows = [_row(each) for each in Dataset.objects.live()]
    has_demo = any(row["dataset"].name == DEMO for row in rows)
    return render(request, "datasets/index.html", {"rows": rows, "has_demo": has_demo})


def _row(dataset: Dataset) -> dict[str, Any]:
    """A damaged dataset is listed too, or it could never be deleted."""
    row = {"dataset": dataset, **lifecycle.counts(dataset)}
    try:
        with dataset.open().snapshot() as snapshot:
            return row | {"size": snapshot.count(None), "spec": snapshot.spec, "lists": len(snapshot.lists)}
    except mc.MeeseeksError as error:
        return row | {"problem": str(error)}


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def rename(request: Request, dataset: Dataset) -> HttpResponse:
    form = DatasetForm(request.POST or None, initial={"name": dataset.name})
    if form.is_valid():
        try:
            renamed = lifecycle.rename(dataset, form.cleaned_data["name"], request.user)
        except mc.BadInput as error:
            form.add_error("name", str(error))
        else:
            messages.success(request, f"The dataset is now called “{renamed}”.")
            return redirect("datasets:list")
    return render(request, "datasets/rename.html", {"form": form}, status=422 if form.errors else 200)


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def currency(request: Request, dataset: Dataset) -> HttpResponse:
    form = CurrencyForm(request.POST or None, initial={"currency": dataset.currency})
    if form.is_valid():
        dataset.currency = form.cleaned_data["currency"].upper()
        dataset.save(update_fields=["currency"])
        audit.record(request.user, "set currency", dataset.name, currency=dataset.currency)
        messages.success(request, "The currency is saved.")
        return redirect("datasets:spec", dataset)
    return render(request, "datasets/currency.html", {"form": form}, status=422 if form.errors else 200)


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def delete(request: Request, dataset: Dataset) -> HttpResponse:
    form = DatasetForm(request.POST or None)
    form.fields["name"].label = "Type its name to confirm"
    if form.is_valid():
        if form.cleaned_data["name"] == dataset.name.strip():
            lifecycle.delete(dataset, request.user)
            messages.success(request, f"The dataset “{dataset}” is deleted.")
            return redirect("datasets:list")
        form.add_error("name", f"That is not “{dataset}”. Nothing was deleted.")
    context = {"form": form, "row": _row(dataset)}
    return render(request, "datasets/delete.html", context, status=422 if form.errors else 200)
