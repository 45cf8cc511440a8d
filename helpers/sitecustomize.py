"""Preloaded into Python. It runs before every subject, so it imports next to nothing."""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(__file__)
AUTHORITY = os.path.join(HERE, "authority.pem")


def trust_the_stand_in(ssl: Any) -> None:
    """Adds our authority to any roots that a library brings itself, such as certifi's."""
    load = ssl.SSLContext.load_verify_locations

    def load_verify_locations(context: Any, *args: Any, **kwargs: Any) -> None:
        load(context, *args, **kwargs)
        load(context, AUTHORITY)

    ssl.SSLContext.load_verify_locations = load_verify_locations


class WhenSslIsImported:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "ssl" else None
        loader: Any = spec and spec.loader
        if isinstance(loader, SourceFileLoader):
            run = loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                if hasattr(module, "SSLContext"):
                    trust_the_stand_in(module)

            loader.__dict__["exec_module"] = exec_module
        return spec


def keep_bytecode_in(folder: str) -> None:
    """The sandbox allows no `__pycache__`, so each start would compile every module again."""
    from _imp import _fix_co_filename, source_hash  # type: ignore[attr-defined]

    compile_source = SourceFileLoader.source_to_code

    # The parameters keep their names, since some loaders pass them by keyword.
    def source_to_code(loader: Any, data: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(data, bytes) or not isinstance(path, str):
            return compile_source(loader, data, path, *args, **kwargs)
        # The path is left out, so that each fresh install of a package adds nothing.
        setting = ascii((sys.version, sys.flags.optimize, args, kwargs)).encode()
        kept = os.path.join(folder, source_hash(0, setting + data).hex())
        try:
            with open(kept, "rb") as file:
                code = marshal.loads(file.read())
            _fix_co_filename(code, path)
            return code
        except (OSError, EOFError, ValueError, TypeError):
            pass
        code = compile_source(loader, data, path, *args, **kwargs)
        # This replaces the file in one step, and ignores a failure.
        loader.set_data(kept, marshal.dumps(code))
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]
    sys.dont_write_bytecode = True


def run_the_subjects_own() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if os.path.exists(AUTHORITY):
    if "ssl" in sys.modules:
        trust_the_stand_in(sys.modules["ssl"])
    sys.meta_path.insert(0, WhenSslIsImported())
if "MCP_SMOKE_BYTECODE" in os.environ:
    keep_bytecode_in(os.environ["MCP_SMOKE_BYTECODE"])
if "MCP_SMOKE_READS" in os.environ:
    __import__("mcp_smoke_reads")
run_the_subjects_own()
