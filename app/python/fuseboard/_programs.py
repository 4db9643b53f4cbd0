"""Finds and runs the programs that come with the package, or those of a checkout's build folder."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ._errors import Error

PACKAGE = Path(__file__).resolve().parent


def _locate(name: str, built_in: str) -> Path:
    if (PACKAGE / "bin").is_dir():
        return PACKAGE / "bin" / name
    build = os.environ.get("FUSEBOARD_BUILD") or PACKAGE.parents[2] / "build"
    return Path(build, built_in, name).resolve()


def find(name: str, built_in: str = "app") -> Path:
    """A program or the library."""
    path = _locate(name, built_in)
    if not path.exists():
        raise Error(f"There is no {path}. Run ./dev build, or set FUSEBOARD_BUILD to a build.")
    return path


def find_editor() -> str | None:
    """The package has none of its own, since that would need GTK."""
    name = "fuseboard-editor"
    return shutil.which(_locate(name, "app")) or shutil.which(name)


def run(*arguments: str | Path, environment: Mapping[str, str] | None = None) -> dict[str, Any]:
    """A command's report, also if it has failed. Its progress shows on a terminal."""
    process = subprocess.run(
        [find("fuseboard"), *arguments, "--json"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env={**os.environ, **(environment or {})},
    )
    if not process.stdout or process.returncode < 0:
        raise Error(f"`fuseboard {arguments[0]}` ended with the status {process.returncode}.")
    report: dict[str, Any] = json.loads(process.stdout)
    return report


def list_messages(report: Mapping[str, Any], *severities: str) -> list[str]:
    """Those of the report's diagnostics, each with its node and its way out."""
    return [
        " ".join(filter(None, [d.get("node") and f"{d['node']}:", d["message"], d.get("fix")]))
        for d in report["diagnostics"]
        if d["severity"] in severities
    ]


def require(report: dict[str, Any]) -> dict[str, Any]:
    """The report, unless its command has failed."""
    if not report["ok"]:
        raise Error("\n".join(list_messages(report, "error")))
    return report


def _exec(name: str) -> NoReturn:
    os.execv(find(name), [name, *sys.argv[1:]])


def exec_command_line() -> NoReturn:
    """The script `fuseboard`."""
    _exec("fuseboard")


def exec_worker() -> NoReturn:
    """The script `fuseboard-worker`."""
    _exec("fuseboard-worker")
