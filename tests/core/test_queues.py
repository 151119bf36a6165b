import math
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import meeseeks_core as mc
from meeseeks_core.feed import queue_server, queues


@pytest.fixture
def q(urls):
    with mc.Queues(urls[0]) as opened:
        yield opened


@pytest.fixture
def other_client(shared_servers):
    return shared_servers[0].client


def test_values_come_out_in_order(q):
    assert q.push("jobs", "a", "b") == 2
    assert q.pop("jobs") == "a"
    assert q.pop(["other", "jobs"], timeout=5) == ("jobs", "b")
    assert q.pop("jobs") is None
    assert q.pop(["jobs", "other"], timeout=0.0001) is None


@pytest.mark.parametrize(
    ("push", "pop", "stored", "first"),
    [(True, True, "ab", "a"), (False, False, "ba", "a"), (True, False, "ab", "b"), (False, True, "ba", "b")],
)
def test_opposite_ends_make_a_stack(q, other_client, push, pop, stored, first):
    q.push("now", "a", "b", r2l=push)
    q.push("later", "a", "b", r2l=push)
    assert b"".join(other_client.lrange("now", 0, -1)).decode() == stored
    assert q.pop("now", r2l=pop) == first
    assert q.pop("later", timeout=1, r2l=pop) == ("later", first)


def test_another_client_can_be_either_end(q, other_client):
    other_client.rpush("kø", "blåbær", "", b"\xff")
    values = [q.pop("kø") for _ in range(3)]
    assert values[:2] == ["blåbær", ""]
    q.push("back", *values)
    assert other_client.lrange("back", 0, -1) == ["blåbær".encode(), b"", b"\xff"]


@pytest.mark.parametrize("timeout", [30, math.inf])
def test_a_wait_outlasts_the_socket_timeout(urls, monkeypatch, timeout):
    monkeypatch.setattr(queue_server, "TIMEOUT", 0.7)
    monkeypatch.setattr(queues, "LONGEST_BLOCK", 0.05)
    with mc.Queues(urls[0]) as q, ThreadPoolExecutor() as pool:
        waiting = pool.submit(q.pop, ["jobs"], timeout=timeout)
        time.sleep(0.8)
        q.push("jobs", "late")
        assert waiting.result() == ("jobs", "late")


@pytest.mark.parametrize(
    "misuse",
    [
        lambda q: q.pop(["jobs", "other"]),
        lambda q: q.pop("jobs", timeout=-1),
        lambda q: q.pop("jobs", timeout=math.nan),
        lambda q: q.pop("jobs", timeout=None),
        lambda q: q.pop([], timeout=1),
        lambda q: q.push("jobs", "b", 1),
        lambda q: q.push("jobs", b"b"),
        lambda q: q.push("jobs"),
        lambda q: q.push(None, "b"),
        lambda q: mc.Queues("localhost"),
        lambda q: mc.Queues("unix:///nowhere?colour=red"),
    ],
)
def test_misuse_changes_nothing(q, other_client, misuse):
    q.push("jobs", "a")
    with pytest.raises(mc.BadInput):
        misuse(q)
    assert other_client.lrange("jobs", 0, -1) == [b"a"]


def test_a_key_of_another_type_is_our_error(q, other_client):
    other_client.set("jobs", "text")
    with pytest.raises(mc.StorageError, match="WRONGTYPE"):
        q.pop("jobs")


def test_a_server_that_is_down_is_an_error_until_it_is_back(start_server):
    server = start_server()
    with mc.Queues(server.url) as q:
        q.push("jobs", "a")
        server.kill()
        with pytest.raises(mc.ShardUnavailable, match=str(server.socket)):
            q.pop("jobs")
        server.start()
        assert q.pop("jobs") == "a"


def relay_all_but_the_reply_to_a_push(listener, path):
    with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        replies = threading.Thread(target=relay_replies, args=(server, client))
        replies.start()
        while request := client.recv(65536):
            server.sendall(request)
        replies.join()


def relay_replies(server, client):
    while not (reply := server.recv(65536)).startswith(b":"):
        client.sendall(reply)
    client.shutdown(socket.SHUT_RDWR)


def test_a_lost_reply_never_pushes_twice(start_server):
    server = start_server()
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(server.folder / "relay"))
        listener.listen()
        pool.submit(relay_all_but_the_reply_to_a_push, listener, server.socket)
        with mc.Queues(f"unix://{server.folder}/relay") as q, pytest.raises(mc.OutcomeUnknown):
            q.push("jobs", "a")
    assert server.client.lrange("jobs", 0, -1) == [b"a"]
