"""Stands between the worker and its servers, so that a fault can strike at any step of its work."""

import socket
import threading
from contextlib import suppress

SWAP = b"return 'conflict'"  # words that only the script of the manifest's swap has


class Trigger:
    """Calls `action(link, data)` in place of passing on the request of one step, or its reply."""

    def __init__(self, step, on_reply, action):
        self.step = step  # none for the first swap
        self.on_reply = on_reply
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

    def __init__(self, source, sink):
        self.source, self.sink = source, sink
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
    def __init__(self, servers):
        self.steps = 0
        self.is_cut_off = False
        self.urls = [f"unix://{server.folder}/proxy.sock?socket_timeout=0.5" for server in servers]
        self._armed = None
        self._lock = threading.Lock()
        self._connections = []
        self._listeners = [self._listen(server) for server in servers]

    def arm(self, trigger):
        with self._lock:
            self.steps, self._armed = 0, trigger

    def outwait_connections(self):
        """After the worker's death: what it had sent may still be on its way."""
        for thread in list(self._connections):
            thread.join()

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
                thread = threading.Thread(
                    target=self._serve, args=(listener.accept()[0], server), daemon=True
                )
                thread.start()
                self._connections = [each for each in self._connections if each.is_alive()] + [thread]

    def _serve(self, client, server):
        with client, socket.socket(socket.AF_UNIX) as upstream, suppress(OSError):
            upstream.connect(str(server.socket))
            requests, replies = Link(client, upstream), Link(upstream, client)
            back = threading.Thread(target=replies.pump, args=(lambda data: None,), daemon=True)
            back.start()
            requests.pump(lambda data: self._count(data, requests, replies))
            back.join()

    def _count(self, data, requests, replies):
        if self.is_cut_off:
            requests.cut()
        with self._lock:
            trigger, self.steps = self._armed, self.steps + 1
            if trigger and (SWAP in data if trigger.step is None else self.steps > trigger.step):
                (replies if trigger.on_reply else requests).trigger, self._armed = trigger, None
