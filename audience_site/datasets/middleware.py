"""Which dataset a request is about."""

from functools import cache, wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from audience_site.datasets.addresses import DatasetName
from audience_site.datasets.models import Dataset
from audience_site.platform.errors import refuse, status_of
from audience_site.platform.web import View
from meeseeks_core import MeeseeksError, StorageError


class DatasetMiddleware(MiddlewareMixin):
    """Hands a view the Dataset that its URL names."""

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, Any]
    ) -> HttpResponse | None:
        if not isinstance(kwargs.get("dataset"), DatasetName) or getattr(view, "takes_snapshot", False):
            return None
        try:
            kwargs["dataset"] = Dataset.objects.for_request(str(kwargs["dataset"]))
        except MeeseeksError as error:
            return refuse(request, status_of(error), str(error))
        if request.session.get("dataset") != kwargs["dataset"].key:
            request.session["dataset"] = kwargs["dataset"].key
        return None


def on_snapshot(view: View) -> View:
    """For the fragments that answer each keystroke. The view is given a snapshot after the dataset."""

    @wraps(view)
    def respond(request: HttpRequest, dataset: DatasetName, **kwargs: Any) -> HttpResponseBase:
        with Dataset.objects.snapshot(str(dataset)) as (row, snapshot):
            assert request.resolver_match
            request.resolver_match.kwargs["dataset"] = row  # for `navigation`
            return view(request, row, snapshot, **kwargs)

    vars(respond)["takes_snapshot"] = True
    return respond


def navigation(request: HttpRequest) -> dict[str, Any]:
    """Templates call these only if they use them, so a fragment pays nothing."""
    named = request.resolver_match and request.resolver_match.kwargs.get("dataset")
    keys = named.keys_seen if isinstance(named, Dataset) else None

    @cache
    def datasets() -> list[Dataset]:
        try:
            return list(Dataset.objects.live(keys)) if request.user.is_authenticated else []
        except StorageError:  # the page that says so still needs its navigation
            return list(Dataset.objects.all())

    def dataset() -> Dataset | None:
        visited = [each for each in datasets() if each.key == request.session.get("dataset")]
        return next(iter(visited or datasets()), None)

    return {"datasets": datasets, "dataset": named if isinstance(named, Dataset) else dataset}
