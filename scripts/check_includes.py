"""Checks that includes point one way: app to ui to core, and down core and its subfolders."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def list_layers(folder: Path) -> Iterator[Path]:
    """Each meson.build lists its subfolders from the lowest up. A folder's own files come last."""
    text = (folder / "meson.build").read_text()
    for name in re.findall(r"^\s*subdir\('([\w/-]+)'\)", text, re.MULTILINE):
        yield from list_layers(folder / name)
    yield folder


LAYERS = [*list_layers(Path("core")), Path("ui"), Path("app")]

# Outside headers, and the only folders that may use them.
CONFINED = {
    r"cuda|cudnn|cublas|nvrtc": ("core/gpu",),
    r"gtk/|gdk/|adwaita": ("ui", "app"),
}


def layer_of(path: Path) -> int:
    return next((i for i, layer in enumerate(LAYERS) if path.is_relative_to(layer)), -1)


def resolve(source: Path, name: str) -> Path:
    for folder in (source.parent, Path("core"), Path("."), Path("ui"), Path("app")):
        if (folder / name).is_file():
            return (folder / name).resolve().relative_to(Path.cwd())
    return source  # a generated header, or a library's


def faults(source: Path) -> Iterator[str]:
    for number, line in enumerate(source.read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        if not match:
            continue
        name = match[1]
        target = resolve(source, name)
        if layer_of(target) > layer_of(source):
            yield f"{source}:{number}: {name} lies above {LAYERS[layer_of(source)]}"
        for pattern, folders in CONFINED.items():
            outside = target == source and re.match(pattern, name)
            if outside and not any(source.is_relative_to(folder) for folder in folders):
                yield f"{source}:{number}: {name} is for {' and '.join(folders)} alone"


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:] if name.endswith((".c", ".h", ".cu", ".cuh"))]
    found = [fault for source in sources for fault in faults(source)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
