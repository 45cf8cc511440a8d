"""Servers for a client to meet, most with one fault. Usage: paired_servers.py NAME"""

import contextlib
import os
import sys

from scripted import LegacyServer, RpcError, Server, main


class Healthy(Server):
    pass


class Legacy(LegacyServer):
    pass


class ModernOnly(Server):
    legacy_versions = ()


class Older(LegacyServer):
    legacy_versions = ("2024-11-05",)


class UnknownRevision(LegacyServer):
    legacy_versions = ("1999-01-01",)


class NeedsItsSettings(Server):
    def run(self):
        if os.environ.get("SERVER_SETTING") != "set" or not os.path.exists("smoke.toml"):
            sys.exit("not started as configured")
        super().run()


class ReportsItsPlace(Server):
    """Fails unless it has its seed, its set-up and its stand-in. Then it tries to leave a file."""

    def run(self):
        found = sorted(os.listdir(os.environ["STORE"]))
        if found != ["made", "seeded"] or "127.0.0.1" not in os.environ["API_URL"]:
            sys.exit(f"not started as configured: {found}")
        with contextlib.suppress(PermissionError), open("left", "w") as file:
            file.write(os.environ.get("OUR_SETTING", ""))
        super().run()


class FailsWithNoText(Server):
    def call(self, name, arguments):
        return {"content": [], "isError": True}


class Banner(Server):
    def run(self):
        self.write(b"ready\n")
        super().run()


class Dies(Server):
    def page(self, cursor):
        sys.exit("OSError: disk on fire")


class RefusesTheList(Server):
    def page(self, cursor):
        raise RpcError(-32603, "database is locked")


class NamelessTool(Server):
    def tools(self):
        return [{"inputSchema": {"type": "object"}}]


class StringifiesId(Server):
    def send(self, message):
        super().send(message | {"id": str(message["id"])})


class Mute(Server):
    def write(self, data):
        pass


class NoTools(Server):
    capabilities = {}  # noqa: RUF012 - as in the base class

    def page(self, cursor):
        raise RpcError(-32601, "Method not found")


if __name__ == "__main__":
    main(globals())
