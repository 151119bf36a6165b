"""A real PostgreSQL, a real MariaDB and moto's S3 server, on loopback, for as long as they are needed."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

PASSWORD = "s3cret/p@ss"
AS_NOBODY: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}  # neither runs as root


@dataclass
class Database:
    url: str
    run: Callable[[str], object]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def find(program: str) -> str | None:
    places = [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), "/usr/sbin", os.environ["PATH"]]
    return shutil.which(program, path=os.pathsep.join(places))


@contextmanager
def postgresql() -> Iterator[Database]:
    import psycopg

    port = free_port()
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        _run(folder, "initdb -D data -U shop --pwfile=password --auth=scram-sha-256 -E UTF8 -N").wait()
        url = f"postgresql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        server = f"postgres -D data -F -p {port} -h 127.0.0.1 -k {folder}"
        with _serving(folder, server, lambda: psycopg.connect(url, autocommit=True)) as connection:
            yield Database(url, connection.execute)


@contextmanager
def mariadb() -> Iterator[Database]:
    import pymysql

    port = free_port()
    with _folder() as folder:
        options = f"--no-defaults --datadir={folder}/data --innodb-log-file-size=4M"
        _run(folder, f"mariadb-install-db {options} --auth-root-authentication-method=normal").wait()
        server = f"mariadbd {options} --port={port} --bind-address=127.0.0.1 --socket={folder}/socket"
        with _serving(
            folder, server, lambda: pymysql.connect(unix_socket=f"{folder}/socket", user="root")
        ) as root:
            root.autocommit(True)
            root.query(f"GRANT ALL ON test.* TO shop@localhost IDENTIFIED BY '{PASSWORD}'")
            root.select_db("test")
            yield Database(f"mysql://shop:{PASSWORD}@127.0.0.1:{port}/test", root.cursor().execute)


@contextmanager
def sqlite() -> Iterator[Database]:
    with _folder() as folder, closing(sqlite3.connect(folder / "shop.db", isolation_level=None)) as file:
        yield Database(f"sqlite:///{folder}/shop.db", file.execute)


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        if AS_NOBODY:
            shutil.chown(folder, **AS_NOBODY)
        yield Path(folder)


def _run(folder: Path, command: str) -> "subprocess.Popen[bytes]":
    program, *arguments = command.split()
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            [find(program) or program, *arguments], cwd=folder, stdout=log, stderr=log, **AS_NOBODY
        )


@contextmanager
def _serving(folder: Path, command: str, connect: Callable[[], Any]) -> Iterator[Any]:
    server, connection = _run(folder, command), None
    try:
        while connection is None:
            assert server.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
            with suppress(Exception):
                connection = connect()
        with closing(connection):
            yield connection
    finally:
        server.terminate()
        server.wait()
