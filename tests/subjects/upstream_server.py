"""Servers whose one tool reads `/forecast` from an API, each bent in one way.

Usage: upstream_server.py NAME URL, where the URL counts as hard-coded.
"""

import json
import os
import ssl
import sys
import time
import urllib.request
from http.client import HTTPException

from scripted import Server, main, obj, refusal, structured, tool

BASE = os.environ.get("API_BASE", sys.argv[2])


class Careful(Server):
    def tools(self):
        return [tool("get_forecast", obj(), obj(days={"type": "array"}))]

    def open(self, url):
        return urllib.request.urlopen(url)

    def fetch(self):
        key = os.environ.get("API_KEY")
        return json.load(self.open(f"{BASE}/forecast" + (f"?key={key}" if key else "")))

    def recover(self, error):
        # No cause is given, so that only the traffic can tell an outage from a bug.
        return refusal("No forecast")

    def forecast(self, arguments):
        try:
            return structured({"days": self.fetch()["days"]})
        except (OSError, KeyError, ValueError, HTTPException) as error:
            return self.recover(error)


class Buggy(Careful):
    def fetch(self):
        return super().fetch()["no such field"]


class TellsItsKey(Buggy):
    def recover(self, error):
        return refusal(f"No forecast using {os.environ['API_KEY']}")


class BrokenBeforeItAsks(Careful):
    def fetch(self):
        return {}["no such field"]

    def recover(self, error):
        return refusal(repr(error))


class Stalls(Careful):
    def fetch(self):
        super().fetch()
        open("fetched", "w").close()
        time.sleep(600)


class Crashes(Careful):
    def recover(self, error):
        raise error


class Hangs(Careful):
    def recover(self, error):
        time.sleep(600)


class HangsBeforeItAsks(Careful):
    def fetch(self):
        time.sleep(600)


class HangsOn503(Hangs):
    def recover(self, error):
        return super().recover(error) if "503" in str(error) else refusal("No forecast")


class Pretends(Careful):
    def recover(self, error):
        return structured({"days": []})


class Remembers(Careful):
    def recover(self, error):
        return structured({"days": ["old"]})


class Garbles(Careful):
    def recover(self, error):
        return structured({"days": None})


class AsksElsewhere(Careful):
    def fetch(self):
        self.open("https://other.example.test/forecast").read()
        return super().fetch()


class AsksTwo(Careful):
    def fetch(self):
        super().fetch()
        return json.load(self.open(os.environ["SECOND_URL"]))


class OwnRoots(Careful):
    def open(self, url):
        return urllib.request.urlopen(url, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


class NoProxy(Careful):
    def open(self, url):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)

    def recover(self, error):
        return refusal(str(error))


if __name__ == "__main__":
    main(globals())
