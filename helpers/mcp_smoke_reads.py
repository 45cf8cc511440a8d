"""Preloaded into a Python process whose only job is to show the shape that it expects of a guessed
reply. A parsed reply notes what is read from it, and plays along where it lacks a member."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

# The number of a route, then the names of members, with "0" for any item of a list.
Place = tuple[Any, ...]

SETTINGS = json.loads(os.environ["MCP_SMOKE_READS"])
MARK: str = SETTINGS["mark"]
UNWANTED = re.compile(SETTINGS["unwanted"], re.IGNORECASE)
DEEPEST = 10
USAGES = {list: "list", dict: "object", bool: "flag", int: "number", float: "number"}
ARITHMETIC = "add sub mul truediv floordiv radd rsub rmul rtruediv lt le gt ge"
CONVERSIONS = "int float index round abs neg"


def note(place: Place, usage: str) -> None:
    with open(SETTINGS["file"], "a") as file:
        file.write(json.dumps([place[0], place[1:], usage]) + "\n")


def unknown(place: Place, default: Any = None) -> Any:
    if len(place) > DEEPEST or UNWANTED.search(place[-1]):
        note(place, "read")
        return default
    note(place, USAGES.get(type(default), "read"))
    return Text.at(place, MARK, is_unknown=True)


def lacking(place: Place, key: Any) -> Any:
    """The result of `[key]` on a part that has no such member."""
    member = (*place, key if isinstance(key, str) else "0")
    if UNWANTED.search(member[-1]):
        note(member, "text")  # It must be there, and will be null.
    return unknown(member)


def known(value: Any, place: Place) -> Any:
    part: Any
    if isinstance(value, dict):
        part = Members({key: known(member, (*place, key)) for key, member in value.items()})
    elif isinstance(value, list):
        part = Items(known(item, (*place, "0")) for item in value)
    else:
        return Text.at(place, value) if isinstance(value, str) and MARK in value else value
    part.place = place
    return part


class Text(str):
    """A marked text, which can be used as anything else."""

    place: Place
    is_unknown: bool

    @staticmethod
    def at(place: Place, value: str, is_unknown: bool = False) -> Text:
        text = Text(value)
        text.place, text.is_unknown = place, is_unknown
        return text

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__" and self.is_unknown:
            return list if re.search("[^sui]s$", self.place[-1]) else dict
        if not name.startswith("_") and hasattr(str, name):
            note(self.place, "text")
        return super().__getattribute__(name)

    def get(self, key: Any, default: Any = None) -> Any:
        return unknown((*self.place, str(key)), default)

    def items(self) -> Any:
        return {MARK: self.get(MARK)}.items()

    def keys(self) -> Any:
        return dict(self.items()).keys()

    def values(self) -> Any:
        return dict(self.items()).values()

    def __getitem__(self, key: Any) -> Any:
        return self if isinstance(key, slice) else lacking(self.place, key)

    def __iter__(self) -> Iterator[Any]:
        note(self.place, "list")
        return iter([unknown((*self.place, "0"))] * (len(self.place) < DEEPEST))

    def __contains__(self, key: Any) -> bool:
        return not UNWANTED.search(str(key)) if self.is_unknown else super().__contains__(key)

    def __format__(self, spec: str) -> str:
        if re.search("[,dfeg%]$", spec):
            note(self.place, "number")
            return format(1, spec)
        return super().__format__(spec)


def as_number(name: str) -> Callable[..., Any]:
    def method(text: Text, *others: Any) -> Any:
        if others and type(others[0]) is str:
            return getattr(str, name)(text, *others) if hasattr(str, name) else NotImplemented
        note(text.place, "number")
        numbers = (1 if isinstance(other, Text) else other for other in others)
        return getattr(1.0 if others else 1, name)(*numbers)

    return method


for operator in f"{ARITHMETIC} {CONVERSIONS}".split():
    setattr(Text, f"__{operator}__", as_number(f"__{operator}__"))


class Members(dict[Any, Any]):
    place: Place = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return list(Text.at(self.place, MARK))
        if not super().__contains__(key):
            return lacking(self.place, key)
        note((*self.place, str(key)), "read")
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        is_there = super().__contains__(key)
        return self[key] if is_there else unknown((*self.place, str(key)), default)

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(key) or self.get(key) is not None

    def __iter__(self) -> Iterator[Any]:
        # A key that is used as an object shows that a list was expected.
        return (Key.at((*self.place, "0"), key) for key in super().__iter__())


class Key(str):
    place: Place

    @staticmethod
    def at(place: Place, value: Any) -> Key:
        key = Key(value)
        key.place = place
        return key

    def get(self, name: Any, default: Any = None) -> Any:
        return unknown((*self.place, str(name)), default)

    def __getitem__(self, key: Any) -> Any:
        return lacking(self.place, key) if isinstance(key, str) else super().__getitem__(key)


class Items(list[Any]):
    place: Place = ()

    def __getitem__(self, key: Any) -> Any:
        return lacking(self.place, key) if isinstance(key, str) else super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        note(self.place, "list")
        return super().__iter__()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(Text.at(self.place, MARK), name)


decode = json.JSONDecoder.decode


def decode_and_watch(decoder: Any, text: str, *args: Any, **kwargs: Any) -> Any:
    value, tag = decode(decoder, text, *args, **kwargs), re.match(r"[\[{]\t\t( *)\t", text)
    return known(value, (len(tag[1]),)) if tag else value


json.JSONDecoder.decode = decode_and_watch  # type: ignore[assignment, method-assign]
