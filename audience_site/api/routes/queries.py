from typing import Any

from ninja import Router, Schema
from pydantic import BaseModel, Field

from audience_site.accounts import privacy
from audience_site.accounts.roles import MARKETER, VIEWER
from audience_site.api.base import Call, Input, QueryForm, Seed, Size, dataset_named, needs, query_of
from audience_site.audiences import resolve, viewers
from audience_site.audiences.gate import REASONS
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


class DatasetName(Schema):
    name: str


class DatasetOut(DatasetName):
    size: int
    fields: list[FieldOut]


class CountIn(Input):
    query: QueryForm


class CountOut(Schema):
    count: int


class SampleIn(CountIn):
    k: Size = Field(
        description="How many people. Fewer come back if there are not that many.", examples=[1000]
    )
    seed: Seed | None = Field(
        None, description="The same seed gives the same people. By default one is drawn."
    )
    stratify: str = Field("", description="A field: each of its values gets its share of k.")
    one_per: str = Field("", description="A field: one person is kept for each of its values.")
    channel: str = Field(
        "", description="email, phone or ads: only its consent rules apply. By default all do."
    )
    with_holdout: bool = Field(False, description="Lets the audience's holdout out too.")
    with_holdout_of: list[str] = Field([], description='Lets out those of these splits, or "global".')


class SampleOut(BaseModel):
    ids: list[str]
    seed: int
    size: int = Field(description='How many match, before "never export" rules.')
    suppressed: int = Field(description="How many of them those rules leave out.")
    shared_address: int = Field(description="Of the rest, left out for sharing an address with one of those.")
    held_back: int = Field(description="Of the rest, left out as a holdout.")
    global_holdout: int = Field(description="Of the rest, left out as the global holdout.")
    capped: int = Field(description="Of the rest, left out for having reached the cap on sends.")
    released: int = Field(description="Of the rest, held back but let through as asked.")


@router.get("", **needs(VIEWER, list[DatasetName]))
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
            k=body.k,
            seed=body.seed,
            stratify=body.stratify,
            one_per=body.one_per,
            split=planning.NO_SPLIT,
            channel=body.channel,
            with_holdout=body.with_holdout,
            with_holdout_of=body.with_holdout_of,
        )
        ids = running.draw_from(snapshot, export, most=limits.SAMPLE_IN_A_REPLY).to_list()
    figures = {name: getattr(export, name) for name in ("size", *REASONS, "released")}
    return {"ids": ids, "seed": int(export.seed)} | figures


@router.get("/{dataset}", **needs(VIEWER, DatasetOut))
def describe_a_dataset(request: Call, dataset: str) -> Any:
    chosen = dataset_named(dataset)
    with chosen.open().snapshot() as snapshot:
        fields = privacy.visible_fields(request.auth, snapshot.spec)
        return {"name": chosen.name, "size": snapshot.count(None), "fields": fields}
