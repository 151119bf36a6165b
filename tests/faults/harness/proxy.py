"""Stands between processes and their servers, so that a fault can strike at any step of their work."""

import socket
import threading
from contextlib import suppress

SWAP = b"return 'conflict'"  # words that only the script of the manifest's swap has


class Trigger:
    """Calls `action(link, data)` in place of passing on the request of one step, or its reply."""

    def __init__(self, step, on_reply, action, watches):
        self.step = step  # none for the first swap
        self.on_reply = on_reply
        self.watches = watches  # whether a client's requests count as steps
        self._action = action
        self._lock = threading.Lock()
        self._has_struck = False
        self._failure = None

    def fire(self, link, data):
        with self._lock:
            self._has_struck = True
            try:
                self._action(link, data)
            except Exception as error:
                self._failure = error

    def retire(self):
        """Waits for the action if it is under way. Returns whether it was ever called."""
        with self._lock:
            self._action = Link.send
            if self._failure:
                raise self._failure
            return self._has_struck


class Link:
    """One direction of one connection."""

    def __init__(self, source, sink, client):
        self.source, self.sink, self.client = source, sink, client
        self.trigger = None
        self.is_silent = False

    def send(self, data):
        if not self.is_silent:
            with suppress(OSError):
                self.sink.sendall(data)

    def cut(self):
        for end in (self.source, self.sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def pump(self, inspect):
        with suppress(OSError):
            while data := self.source.recv(1 << 16):
                inspect(data)
                trigger, self.trigger = self.trigger, None
                (trigger.fire if trigger else Link.send)(self, data)
        with suppress(OSError):
            self.sink.shutdown(socket.SHUT_WR)


class Proxy:
    def __init__(self, servers, identify):
        """`identify(socket)` says who a client is."""
        self.steps = 0
        self.is_cut_off = False
        self.urls = [f"unix://{server.folder}/proxy.sock" for server in servers]
        self._identify = identify
        self._trigger, self._is_armed = None, False
        self._lock = threading.Lock()
        self._connections = {}  # each one's socket, and its client
        self._listeners = [self._listen(server) for server in servers]

    def arm(self, trigger):
        with self._lock:
            self.steps, self._trigger, self._is_armed = 0, trigger, True

    @property
    def clients(self):
        """Including the dead, while what they had sent is still on its way."""
        return list(self._connections.copy().values())

    def close(self):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _listen(self, server):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"{server.folder}/proxy.sock")
        listener.listen(50)
        threading.Thread(target=self._accept, args=(listener, server), daemon=True).start()
        return listener

    def _accept(self, listener, server):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], server), daemon=True).start()

    def _serve(self, near, server):
        self._connections[near] = client = self._identify(near)
        with near, socket.socket(socket.AF_UNIX) as far, suppress(OSError):
            far.connect(str(server.socket))
            requests, replies = Link(near, far, client), Link(far, near, client)
            back = threading.Thread(target=replies.pump, args=(lambda data: None,), daemon=True)
            back.start()
            requests.pump(lambda data: self._count(data, requests, replies))
            back.join()
        del self._connections[near]

    def _count(self, data, requests, replies):
        if self.is_cut_off:
            requests.cut()
        with self._lock:
            trigger = self._trigger
            if not (trigger and trigger.watches(requests.client)):
                return
            self.steps += 1
            if self._is_armed and (SWAP in data if trigger.step is None else self.steps > trigger.step):
                (replies if trigger.on_reply else requests).trigger, self._is_armed = trigger, False
