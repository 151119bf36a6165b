"""Copies of a server's files, as a disk snapshot would take them."""

import shutil


def take_copy(server, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(server.folder / "appendonlydir", folder)


def go_back(server, folder):
    server.kill()
    shutil.rmtree(server.folder / "appendonlydir")
    shutil.copytree(folder, server.folder / "appendonlydir")
    server.start()
