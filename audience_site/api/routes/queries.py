from typing import Any

from ninja import Router, Schema
from pydantic import Field

from audience_site.accounts import privacy
from audience_site.accounts.roles import MARKETER, VIEWER
from audience_site.api.base import Call, Input, QueryForm, Seed, Size, dataset_named, needs, query_of
from audience_site.api.routes.exports import Accounting, WhoGoesOut
from audience_site.audiences import resolve, viewers
from audience_site.datasets.addresses import from_address
from audience_site.datasets.models import Dataset
from audience_site.exports import planning, running
from audience_site.exports.models import Export
from audience_site.platform import limits

router = Router(tags=["Counts and samples"])


class FieldOut(Schema):
    name: str
    kind: str
    personal: bool


class DatasetSummary(Schema):
    name: str


class DatasetOut(DatasetSummary):
    size: int
    fields: list[FieldOut]


class CountIn(Input):
    query: QueryForm


class CountOut(Schema):
    count: int


class SampleIn(WhoGoesOut):
    k: Size = Field(
        description="How many people. Fewer come back if there are not that many.", examples=[1000]
    )
    seed: Seed | None = Field(
        None, description="The same seed gives the same people. By default one is drawn."
    )


class SampleOut(Accounting):
    ids: list[str]
    seed: int


@router.get("", **needs(VIEWER, list[DatasetSummary]))
def list_datasets(request: Call) -> Any:
    return Dataset.objects.live()


@router.post("/{dataset}/count", **needs(VIEWER, CountOut))
def count(request: Call, dataset: str, body: CountIn) -> Any:
    """Exact and current, before "never export" rules. A viewer cannot use personal fields."""
    with Dataset.objects.snapshot(str(from_address(dataset))) as (chosen, snapshot):
        catalog, query = resolve.AudienceCatalog(chosen), query_of(body.query)
        viewers.check_query(request.auth, snapshot, catalog, query)
        return {"count": snapshot.count(catalog.expand(query))}


@router.post("/{dataset}/sample", **needs(MARKETER, SampleOut))
def sample(request: Call, dataset: str, body: SampleIn) -> Any:
    """K people at random, in random order. Opt-outs and holdouts are left out first."""
    with Dataset.objects.snapshot(str(from_address(dataset))) as (chosen, snapshot):
        export = planning.order(
            request.auth,
            chosen,
            query_of(body.query),
            via=Export.Via.API,
            split=planning.NO_SPLIT,
            **body.model_dump(exclude={"query"}),
        )
        ids = running.draw_from(snapshot, export, most=limits.SAMPLE_IN_A_REPLY).to_list()
    figures = {name: getattr(export, name) for name in Accounting.model_fields}
    return {"ids": ids, "seed": int(export.seed)} | figures


@router.get("/{dataset}", **needs(VIEWER, DatasetOut))
def describe_a_dataset(request: Call, dataset: str) -> Any:
    chosen = dataset_named(dataset)
    with chosen.open().snapshot() as snapshot:
        fields = privacy.visible_fields(request.auth, snapshot.spec)
        return {"name": chosen.name, "size": snapshot.count(None), "fields": fields}
