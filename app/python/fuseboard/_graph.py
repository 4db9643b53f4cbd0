"""A graph file, which a notebook shows as its picture."""

import os
import tempfile
from pathlib import Path

from . import _programs

AnyPath = str | os.PathLike[str]


class Graph:
    """The graph file at `path`. It can stand wherever a path can."""

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path).expanduser().absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"fuseboard.Graph({str(self.path)!r})"

    # Not SVG: the glyphs of several such pictures in one page would clash.
    def _repr_png_(self) -> bytes:
        with tempfile.TemporaryDirectory(prefix="fuseboard-") as folder:
            picture = Path(folder, "graph.png")
            report = _programs.run("export", self.path, "--to", "png", "-o", picture)
            # A graph with errors has a picture too.
            if not picture.exists():
                _programs.require(report)
            return picture.read_bytes()
