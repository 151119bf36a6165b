"""Making Redis's files forget what has been deleted."""

import time
from collections.abc import Iterable
from contextlib import closing

from meeseeks_core.errors import ShardUnavailable, StorageError
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.server import WRITE_TIMEOUT, Node, Server

_POLL_SECONDS = 0.05
_AT_WORK = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


def rewrite_files_at(url: str) -> list[str]:
    """For a server that is not a shard, such as the feed's. Returns what could not be reached, and why."""
    with closing(open_server(url)) as server:
        return rewrite_files([server])


def rewrite_files(servers: Iterable[Server]) -> list[str]:
    unreached = []
    for server in servers:
        for node in server.nodes(replicas=True):
            try:
                _rewrite(node)
                if node is server and node.info("replication")["connected_slaves"] != "0":
                    unreached.append(f"The files of the replicas of {node.address}.")
            except ShardUnavailable:
                raise
            except StorageError as error:  # hosted servers refuse these commands
                unreached.append(f"The files of {node.address}. {error}")
    return unreached


def _rewrite(node: Node) -> None:
    state = node.info("persistence")
    if state["aof_enabled"] == "1":
        _run_to_the_end(node, "BGREWRITEAOF", "aof_last_bgrewrite_status")
    # Redis cannot say whether it has a snapshot. One is left by any earlier run, or by a replica's sync.
    if state["aof_enabled"] == "1" or not _has_never_used_its_disk(node):
        _run_to_the_end(node, "BGSAVE", "rdb_last_bgsave_status")


def _has_never_used_its_disk(node: Node) -> bool:
    """Such a server must not be given a snapshot: it would come back from it, out of date."""
    info = node.info("default")
    uses = ("rdb_saves", "rdb_last_load_keys_loaded", "sync_full", "total_net_repl_input_bytes")
    return all(info.get(each, "0") == "0" for each in uses) and not node.settings("save").get("save")


def _run_to_the_end(node: Node, command: str, status: str) -> None:
    """One that is already under way may have begun before the delete, so it does not count."""
    while True:
        _wait_until_idle(node)
        try:
            node.call(command, timeout=WRITE_TIMEOUT)
            break
        except StorageError as error:
            if "already in progress" not in str(error) and "Another child process" not in str(error):
                raise
    if _wait_until_idle(node)[status] != "ok":
        raise StorageError(f"Its {command} failed. Its log says why.")


def _wait_until_idle(node: Node) -> dict[str, str]:
    while True:
        state = node.info("persistence")
        if all(state[name] == "0" for name in _AT_WORK):
            return state
        time.sleep(_POLL_SECONDS)
