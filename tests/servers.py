"""Real Redis servers for tests, each in a folder of its own."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import redis

PROGRAM = shutil.which("redis-server") or shutil.which("valkey-server")

# Each write waits for an fsync, which in memory is free. A killed server still finds its files there.
MEMORY = Path("/dev/shm")
FOLDER = MEMORY if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2 << 30 else None


class Server:
    """A durable server on a private Unix socket. Extra arguments are Redis's own options."""

    def __init__(self, *options):
        # Not pytest's tmp_path: a socket's path is limited to about 100 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="mc", dir=FOLDER))
        self.socket = self.folder / "redis.sock"
        self.url = f"unix://{self.socket}"
        self.options = options
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        private = ["--port", "0", "--unixsocket", self.socket, "--dir", self.folder]
        self.process = subprocess.Popen(
            ["env", "LC_ALL=C", PROGRAM, *durable, *private, *self.options], stdout=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 60
        while True:
            try:
                self.client.ping()
                return
            except redis.ConnectionError:
                if time.monotonic() > deadline or self.process.poll() is not None:
                    raise
                time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def remove(self):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder)
