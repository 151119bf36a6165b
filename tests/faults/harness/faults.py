"""Each fault is a context: it gives what to do at the chosen step, and puts things right at its end."""

import errno
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from meeseeks_core.storage import keys
from tests.faults import timings
from tests.faults.cluster import wait_until
from tests.faults.copies import go_back, take_copy
from tests.faults.harness.proxy import Link

FAULTS = {}


def fault(function):
    FAULTS[function.__name__.replace("_", " ")] = contextmanager(function)
    return function


def first(action):
    def strike(link, data):
        action()
        link.send(data)

    return strike


@fault
def kill_the_worker(world, trial):
    def strike(link, data):
        world.worker.signal(signal.SIGKILL)
        link.cut()

    yield strike


@fault
def pause_the_worker(world, trial):
    """Past its lease, its pins and the grace period, while another process rewrites everything."""

    def pause():
        world.worker.signal(signal.SIGSTOP)
        try:
            time.sleep(timings.LEASE)
            trial.rival = world.write()
            world.patiently(world.db.compact)
            time.sleep(timings.GRACE)
            world.store.catalog.collector.collect()
        finally:
            world.worker.signal(signal.SIGCONT)

    yield first(pause)


@fault
def drop_a_message(world, trial):
    def strike(link, data):
        link.is_silent = True

    yield strike


@fault
def delay_a_message(world, trial):
    """Sometimes until after its sender has given up and gone on."""
    seconds = world.random.choice([0.1, 0.7, 1.3])
    yield first(lambda: time.sleep(seconds))


@fault
def cut_a_message(world, trial):
    share = world.random.random()

    def strike(link, data):
        link.send(data[: int(len(data) * share)])
        link.cut()

    yield strike


@fault
def cut_the_worker_off(world, trial):
    def strike(link, data):
        world.proxy.is_cut_off = True
        link.cut()

    yield strike
    world.proxy.is_cut_off = False


@fault
def kill_a_shard(world, trial):
    trial.victims = [server := world.random.choice(world.shards)]
    comes_straight_back = world.random.random() < 0.5

    def kill():
        server.kill()
        if comes_straight_back:
            server.start()

    yield first(kill)
    if server.process.poll() is not None:
        server.start()


@fault
def fill_the_shards(world, trial):
    full = world.random.choice([world.shards, [world.home], world.random.sample(world.shards, 2)])
    trial.is_full = True

    def limit(size):
        for server in full:
            server.client.config_set("maxmemory", size)

    yield first(lambda: limit(1))
    limit(0)


@fault
def empty_a_shard(world, trial):
    trial.victims = [server := world.random.choice(world.shards)]
    (world.folder / "old").mkdir(exist_ok=True)
    yield from _with_other_files(world, server, world.folder / "old")


@fault
def bring_back_an_older_copy(world, trial):
    others = [each for each in world.store.shards() if not each.home]
    if all(each.draining for each in others):  # then no other shard could show that the home is behind
        world.patiently(lambda: world.store.undrain_shard(others[0].id))
    for place, server in enumerate(world.shards):
        _outwait_rewrite(server)
        take_copy(server, world.folder / f"old{place}")
    before = _committed_uploads(world)
    world.write_and_settle()
    after = _committed_uploads(world)
    changed = [server for server, old, new in zip(world.shards, before, after, strict=True) if old != new]
    trial.victims = [server := world.random.choice([world.home, *changed])]
    yield from _with_other_files(world, server, world.folder / f"old{world.shards.index(server)}")


def _committed_uploads(world):
    """As the home counts them. A shard also counts those of a write that lost its turn, which are no loss."""
    ids = (server.client.hget(keys.SHARD, "id") for server in world.shards)
    return world.home.client.hmget(keys.SHARD, [b"uploads:" + id for id in ids])


def _with_other_files(world, server, files):
    swapped = []

    def swap():
        _outwait_rewrite(server)
        server.kill()
        take_copy(server, world.folder / "newest")
        swapped.append(go_back(server, files))

    yield first(swap)
    if swapped:
        report = world.store.check()
        is_drained = any(each.drained for each in world.store.shards() if str(server.folder) in each.address)
        found = report.problems + report.warnings * is_drained  # a drained shard has nothing to lose
        assert any(str(server.folder) in each for each in found), "check saw nothing"
        go_back(server, world.folder / "newest")


def _outwait_rewrite(server):
    wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])


@fault
def delete_a_key(world, trial):
    server, key = _stored_key(world)
    trial.victims, client = [server], server.client
    saved = client.dump(key)
    client.delete(key)
    yield from _noticed(world, trial)
    client.restore(key, 0, saved)


@fault
def flip_a_bit(world, trial):
    server, key = _stored_key(world)
    if world.random.random() < 0.1:
        server, key = world.home, keys.SHARD
    trial.victims, client = [server], server.client
    if client.type(key) == b"hash":
        described = [f"{entry}:{world.db.name}" for entry in ("head", "manifest")]
        name = world.random.choice(described if key == keys.SHARD else sorted(client.hkeys(key)))
        read, write = lambda: client.hget(key, name), lambda value: client.hset(key, name, value)
    else:
        read, write = lambda: client.get(key), lambda value: client.set(key, value)
    saved = read()
    flipped = bytearray(saved)
    flipped[world.random.randrange(len(saved))] ^= 1 << world.random.randrange(8)
    write(bytes(flipped))
    yield from _noticed(world, trial)
    if read() == flipped:  # unless the work has replaced it
        write(saved)


@fault
def damage_the_cache_folder(world, trial):
    """As a crash can leave it, for the next process to find."""
    for path in list(world.cache_folder.glob("*/*")):
        data = bytearray(path.read_bytes())
        data[world.random.randrange(len(data))] ^= 1
        path.unlink()
        path.write_bytes(world.random.choice([data, data[: len(data) // 2], bytes(len(data))]))
    world.restart_the_warmed_reader()
    yield Link.send


@fault
def fill_the_cache_folder(world, trial):
    """Its disk has no room left for some of the files."""

    def replace(path, target):
        if world.cache_folder in path.parents and world.random.random() < 0.5:
            raise OSError(errno.ENOSPC, "No space left on device")
        return path.rename(target)

    shutil.rmtree(world.cache_folder)
    with mock.patch.object(Path, "replace", replace):
        world.restart_the_warmed_reader()
    yield Link.send


@fault
def delete_the_cache_folder(world, trial):
    yield first(lambda: shutil.rmtree(world.cache_folder))
    world.restart_the_warmed_reader()


def _stored_key(world):
    shard, token = world.random.choice(sorted(world.store.catalog.read(world.db.name).manifest.places()))
    [server] = [each for each in world.shards if each.client.hget(keys.SHARD, "id") == shard.encode()]
    arrays = sorted(server.client.keys(keys.array(token, "*")))
    return server, world.random.choice(
        [keys.blobs(token), world.random.choice(arrays or [keys.blobs(token)])]
    )


def _noticed(world, trial):
    assert world.store.check().problems, "check saw nothing"
    trial.step = 0
    yield Link.send
