"""Servers whose plain calls all work. Usage: varied.py SERVER [FAULT...]

Without a fault, each still does what a careless rule would take for one.
"""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from scripted import RpcError, refusal
from scripted_threads import Threaded

FAULTS = set(sys.argv[2:])
TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


class Refused(Exception):
    pass


def one_of(*values):
    return {"type": "string", "enum": list(values)}


def takes(required=None, optional=None, **hints):
    def mark(method):
        properties = (required or {}) | (optional or {})
        schema = {"type": "object", "properties": properties, "required": list(required or {})}
        method.offer = {"name": method.__name__, "inputSchema": schema, "annotations": hints}
        return method

    return mark


class Tools(Threaded):
    def tools(self):
        return [method.offer for method in vars(type(self)).values() if hasattr(method, "offer")]

    def call(self, name, arguments):
        offer = next((offer for offer in self.tools() if offer["name"] == name), None)
        if offer is None:
            raise RpcError(-32602, "Unknown tool")
        schema = offer["inputSchema"]
        kinds = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
        for key, value in arguments.items():
            if not isinstance(value, kinds[schema["properties"][key]["type"]]):
                return refusal(f"{key} has the wrong type")
        for key in schema["required"]:
            if key not in arguments or ("falsy" in FAULTS and not arguments[key]):
                return refusal(f"{key} is required")
        try:
            value = getattr(self, name)(**arguments)
        except Refused as reason:
            return refusal(str(reason))
        except Exception as error:  # noqa: BLE001
            return refusal(f"Error executing tool {name}: {error}")
        text = value if isinstance(value, str) else json.dumps(value)
        return {"content": [{"type": "text", "text": text}]}


class Values(Tools):
    @takes({"kind": one_of("length", "mass"), "unit": one_of("m", "kg")})
    def get_factor(self, kind, unit):
        if unit != {"length": "m", "mass": "kg"}[kind]:
            raise Refused(f"Unknown unit: {unit}")
        return {"factor": 1}

    @takes({}, {"view": {"type": "object", "properties": {"style": one_of("short", "long")}}})
    def get_report(self, view=None):
        styles = {"short": "Calm"} | ({} if "branch" in FAULTS else {"long": "Calm all day"})
        return styles[(view or {}).get("style", "short")]

    @takes({}, {"verbose": FLAG, "scores": {"type": "array", "items": NUMBER}})
    def get_mean(self, verbose=False, scores=(2,)):
        if verbose and "crash" in FAULTS:
            os._exit(3)
        if not scores and "empty" not in FAULTS:
            raise Refused("An empty list has no mean: division by zero")
        return {"mean": sum(scores) / len(scores)}

    @takes({"degrees": NUMBER, "is_celsius": FLAG})
    def get_warmth(self, degrees, is_celsius):
        return {"warm": degrees > (20 if is_celsius else 68)}

    @takes({"port": NUMBER | {"description": "The ID of a port."}})
    def get_berths(self, port=None):
        if not port:
            raise Refused("port is required")
        return {"berths": 4}

    @takes({"city": TEXT})
    def get_greeting(self, city):
        return f"Welcome to {'undefined' if 'undefined' in FAULTS else city}!"

    @takes()
    def list_ports(self):
        if "object" in FAULTS:
            return "Found 2 ports:\n- [object Object]\n- [object Object]"
        return [{"title": "[object Object]", "body": "The port is undefined."}]


class Texts(Tools):
    def run_sql(self, statement, *values):
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE notes (body TEXT)")
        return database.execute(statement, values).fetchall()

    @takes({"word": TEXT})
    def find_notes(self, word):
        if "sql" in FAULTS:
            return self.run_sql(f"SELECT * FROM notes WHERE body = '{word}'")
        return self.run_sql("SELECT * FROM notes WHERE body = ?", word)

    @takes({}, {"agent": TEXT})
    def get_robots(self, agent=""):
        if max(agent, default="") > "\xff":
            raise Refused("TypeError: Cannot convert argument to a ByteString")
        return "Allowed"

    @takes({"where": TEXT | {"examples": ["body"]}})
    def count_notes(self, where):
        return self.run_sql(f"SELECT count(*) FROM notes WHERE {where}")

    @takes({"file": TEXT})
    def get_size(self, file):
        argv = ["sh", "-c", f"wc -c {file}"] if "shell" in FAULTS else ["wc", "-c", file]
        done = subprocess.run(argv, capture_output=True, text=True, input="", check=False)
        if done.returncode:
            raise Refused(done.stderr)
        return done.stdout

    @takes({"title": TEXT})
    def save_page(self, title):
        folder = Path.home() / "pages"
        folder.mkdir(exist_ok=True)
        (folder / f"{title if 'parent' in FAULTS else title.replace('/', '_')}.md").touch()
        return "Saved"

    @takes({"file": TEXT}, {"dry_run": FLAG})
    def delete_file(self, file, dry_run=False):
        if not dry_run or "dry" in FAULTS:
            Path(file).unlink()
        return "Done"


class Records(Tools):
    cards, guard = {}, threading.Lock()

    @takes({"title": TEXT}, {"tags": {"type": "array", "items": TEXT}})
    def create_card(self, title, tags=()):
        with threading.Lock() if "race" in FAULTS else self.guard:
            cards = dict(self.cards)
            if any(card["title"] == title for card in cards.values()):
                raise Refused("That title is taken")
            time.sleep(0.1 if "race" in FAULTS else 0)
            key = os.urandom(4).hex()
            self.cards = cards | {key: {"id": key, "title": title, "tags": tags}}
        return {"id": key}

    @takes({"id": TEXT})
    def get_card(self, id):
        if id not in self.cards:
            raise Refused("There is no such card")
        return self.cards[id]

    @takes()
    def list_titles(self):
        return [card["title"] for card in self.cards.values()]

    @takes()
    def list_recent_titles(self):
        return self.list_titles()[-3:]

    @takes({"id": TEXT, "title": TEXT})
    def update_card(self, id, title):
        self.get_card(id).update({"title": title} | ({"tags": []} if "erase" in FAULTS else {}))
        return "Saved"

    @takes({"id": TEXT}, {"mode": one_of("soft", "hard")})
    def delete_card(self, id, mode="soft"):
        del self.cards[self.get_card(id)["id"]]
        if mode == "hard" and "late" in FAULTS:
            raise Refused("Unsupported mode 'hard'")
        return "Deleted"


class Api(Tools):
    def fetch(self, target, method="GET"):
        key = os.environ["API_KEY"]
        url = os.environ["BASE"] + quote(target, safe="%/?#&=+")
        try:
            with urlopen(Request(url, headers={"X-Key": key}, method=method)) as reply:
                return json.loads(reply.read() or "{}")
        except HTTPError as error:
            if error.code == 401 and "swallow" in FAULTS:
                return {"boats": [{"owner": None}]}
            shown = key if "leak" in FAULTS else key[-4:]
            raise Refused(f"HTTP {error.code} for the key {shown}") from error

    @takes({"name": TEXT}, {"order": one_of("new", "old")}, readOnlyHint=True)
    def find_boat(self, name, order="new"):
        order = order if "enum" in FAULTS and order == "old" else order + "est"
        query = f"q={name}" if "url" in FAULTS else urlencode({"q": name})
        boats = self.fetch(f"/boats?order={order}&{query}")["boats"]
        if not boats:
            raise Refused("There is none")
        if "put" in FAULTS:
            self.fetch("/seen", "PUT")
        owner = boats[0]["owner"] or {"mail": ""}
        return (owner["mail"] if "null" in FAULTS else owner["mail"] or "").upper() + "."


if __name__ == "__main__":
    globals()[sys.argv[1]]().run()
