"""Exact counts and random samples over profiles on Redis shards."""

from meeseeks_core import files as files
from meeseeks_core.common.folding import fold, fold_all
from meeseeks_core.common.scalars import as_seed, as_text
from meeseeks_core.common.whole_file import whole_file
from meeseeks_core.database import Database
from meeseeks_core.destinations.exporter import FORMATS, Written, export, find_format
from meeseeks_core.destinations.formats import Format
from meeseeks_core.destinations.spreadsheet import write_csv
from meeseeks_core.errors import (
    BadInput,
    DataDamaged,
    DataMissing,
    DurabilityWarning,
    LimitExceeded,
    MeeseeksError,
    NodeUnavailable,
    OutcomeUnknown,
    QueryError,
    Question,
    ShardRefused,
    ShardUnavailable,
    SnapshotExpired,
    StorageError,
    UnknownAudience,
    UnknownDataset,
    UnknownField,
    UnknownList,
    UnknownName,
    UnknownPerson,
    WriteFailed,
)
from meeseeks_core.execute.ranking import draw_seed
from meeseeks_core.feed import DeadLetter, Feed, FeedStatus, FeedWatcher
from meeseeks_core.feed.queue_server import probe_queue_server
from meeseeks_core.feed.queues import Queues
from meeseeks_core.feed.tracked import ranked_fields
from meeseeks_core.fields import KINDS, kind_of
from meeseeks_core.fields.base import Kind
from meeseeks_core.fields.email import email_keys, is_email
from meeseeks_core.fields.phone import international
from meeseeks_core.kernels import load as load_kernels
from meeseeks_core.maintenance.checking import CheckReport
from meeseeks_core.maintenance.erasure import ErasureReport
from meeseeks_core.maintenance.health import ShardStatus
from meeseeks_core.maintenance.membership import UnknownShard
from meeseeks_core.maintenance.persistence import rewrite_files_at
from meeseeks_core.maintenance.restore import Loaded, WouldOverwrite
from meeseeks_core.maintenance.traces import ERASED, Traces
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.derived import Computed, Formula, Function, InRank, InSequence, Step
from meeseeks_core.query.objects import audience, computed, everyone, field, in_list, sequence, split_groups
from meeseeks_core.query.parsing import QuerySyntaxError
from meeseeks_core.query.recorded import SENDS, InLog, Moved, entered, left, log_of, sends
from meeseeks_core.query.tree import (
    And,
    Condition,
    Everyone,
    Group,
    InAudience,
    InList,
    InSplit,
    Not,
    Off,
    Op,
    Or,
    Query,
    Reference,
    SharesAddress,
    Test,
    Wrapper,
)
from meeseeks_core.reading import statistics as statistics
from meeseeks_core.reading.comparing import GroupResult
from meeseeks_core.reading.event_sums import EventSums
from meeseeks_core.reading.explaining import Verdict
from meeseeks_core.reading.following_up import AfterEntry
from meeseeks_core.reading.insights import Bin, Lift
from meeseeks_core.reading.listing import ListInfo
from meeseeks_core.reading.ranks import Cutoff
from meeseeks_core.reading.snapshot import Record, Sample, Snapshot
from meeseeks_core.reading.statistics import Interval
from meeseeks_core.scoring.report import Driver, ScoreReport
from meeseeks_core.spec import Field, Property, Spec
from meeseeks_core.storage.options import write_options
from meeseeks_core.storage.server import public_address
from meeseeks_core.store import Store, connect, probe_shard
from meeseeks_core.writing.draft import Progress
from meeseeks_core.writing.lists import ListReport
from meeseeks_core.writing.merging import Tally
from meeseeks_core.writing.reshaping import RetypePreview
from meeseeks_core.writing.transaction import Transaction

__all__ = [
    "ERASED",
    "FORMATS",
    "KINDS",
    "SENDS",
    "AfterEntry",
    "And",
    "BadInput",
    "Bin",
    "CheckReport",
    "Computed",
    "Condition",
    "Cutoff",
    "DataDamaged",
    "DataMissing",
    "Database",
    "DeadLetter",
    "Driver",
    "DurabilityWarning",
    "ErasureReport",
    "EventSums",
    "Everyone",
    "Feed",
    "FeedStatus",
    "FeedWatcher",
    "Field",
    "Format",
    "Formula",
    "Function",
    "Group",
    "GroupResult",
    "InAudience",
    "InList",
    "InLog",
    "InRank",
    "InSequence",
    "InSplit",
    "Interval",
    "Kind",
    "Lift",
    "LimitExceeded",
    "ListInfo",
    "ListReport",
    "Loaded",
    "MeeseeksError",
    "Moved",
    "NodeUnavailable",
    "Not",
    "Off",
    "Op",
    "Or",
    "OutcomeUnknown",
    "Progress",
    "Property",
    "Query",
    "QueryError",
    "QueryLike",
    "QuerySyntaxError",
    "Question",
    "Queues",
    "Record",
    "Reference",
    "RetypePreview",
    "Sample",
    "ScoreReport",
    "ShardRefused",
    "ShardStatus",
    "ShardUnavailable",
    "SharesAddress",
    "Snapshot",
    "SnapshotExpired",
    "Spec",
    "Step",
    "StorageError",
    "Store",
    "Tally",
    "Test",
    "Traces",
    "Transaction",
    "UnknownAudience",
    "UnknownDataset",
    "UnknownField",
    "UnknownList",
    "UnknownName",
    "UnknownPerson",
    "UnknownShard",
    "Verdict",
    "WouldOverwrite",
    "Wrapper",
    "WriteFailed",
    "Written",
    "as_query",
    "as_seed",
    "as_text",
    "audience",
    "computed",
    "connect",
    "draw_seed",
    "email_keys",
    "entered",
    "everyone",
    "export",
    "field",
    "find_format",
    "fold",
    "fold_all",
    "in_list",
    "international",
    "is_email",
    "kind_of",
    "left",
    "load_kernels",
    "log_of",
    "probe_queue_server",
    "probe_shard",
    "public_address",
    "ranked_fields",
    "rewrite_files_at",
    "sends",
    "sequence",
    "split_groups",
    "whole_file",
    "write_csv",
    "write_options",
]
