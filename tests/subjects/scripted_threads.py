"""The scripted legacy server, with a thread for each call."""

import threading

from scripted import LegacyServer


class Threaded(LegacyServer):
    writing = threading.Lock()

    def request(self, message):
        if message["method"] == "tools/call":
            threading.Thread(target=super().request, args=(message,)).start()
        else:
            super().request(message)

    def write(self, data):
        with self.writing:
            super().write(data)
