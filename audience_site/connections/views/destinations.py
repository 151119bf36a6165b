"""The admin's pages of destinations."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.connections import destinations
from audience_site.connections.forms import DestinationForm
from audience_site.connections.models import Destination
from meeseeks_core.destinations.syncing import DESTINATIONS


@require(ADMIN)
@require_GET
def index(request: Request) -> HttpResponse:
    context = {
        "destinations": Destination.objects.all(),
        "kinds": [each({}) for each in DESTINATIONS.values()],
    }
    return render(request, "connections/destinations.html", context)


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def new(request: Request, kind: str) -> HttpResponse:
    destination = Destination(kind=kind)
    destination.name = destination.service.label
    return _form(request, destination)


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def edit(request: Request, pk: int) -> HttpResponse:
    return _form(request, get_object_or_404(Destination, pk=pk))


@require(ADMIN)
@require_POST
def delete(request: Request, pk: int) -> HttpResponse:
    destination = get_object_or_404(Destination, pk=pk)
    destinations.delete(request.user, destination)
    messages.success(request, f'Deleted "{destination}".')
    return redirect("destinations:index")


def _form(request: Request, destination: Destination) -> HttpResponse:
    form, title = DestinationForm(destination, request.POST or None), destination.name
    if form.is_valid():
        try:
            destination.name = form.cleaned_data["name"]
            destinations.save(request.user, destination, form.changes)
            return _saved(request, destination)
        except mc.BadInput as error:
            form.add_error(None, str(error))
    context = {"destination": destination, "service": destination.service({}), "form": form, "title": title}
    status = 422 if form.errors else 200
    return render(
        request,
        "connections/destination.html",
        context | {"not_tried": destinations.NOT_TRIED},
        status=status,
    )


def _saved(request: Request, destination: Destination) -> HttpResponse:
    if "test" not in request.POST:
        messages.success(
            request, f'Saved "{destination}". Marketers can now choose it on an audience\'s Syncs tab.'
        )
        return redirect("destinations:index")
    try:
        messages.success(request, f"Saved, and the connection works. {destinations.test(destination)}")
    except mc.MeeseeksError as error:
        messages.error(request, f"Saved, but the connection failed. {error}")
    return redirect(destination)
