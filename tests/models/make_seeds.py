"""Shrinks exported models to seeds for the fuzzers: make_seeds.py FOLDER MODEL..."""

import json
import sys
import zipfile
from pathlib import Path

UNREAD = ("stack_trace", "torch_fn", "source_fn_stack", "from_node", "device", "requires_grad")
UNREAD += ("layout", "kind", "is_hop_single_tensor_return", "guards_code", "is_param")


def prune(value):
    if isinstance(value, dict):
        return {key: prune(inner) for key, inner in value.items() if key not in UNREAD}
    return [prune(inner) for inner in value] if isinstance(value, list) else value


def shrink_pt2(path):
    """In the form that fuzz-pt2.c puts into a zip."""
    with zipfile.ZipFile(path) as archive:
        parts = {
            Path(n).name: json.loads(archive.read(n)) for n in archive.namelist() if ".json" in n
        }
    config = parts["model_weights_config.json"]["config"]
    config |= parts["model_constants_config.json"]["config"]
    for entry in config.values():
        entry["path_name"] = "zeros"
    program = parts["model.json"] | {"config": config}
    del program["graph_module"]["module_call_graph"]
    return json.dumps(prune(program), separators=(",", ":")).encode()


def prune_graph(graph):
    del graph.value_info[:], graph.metadata_props[:]
    for node in graph.node:
        kept = [p for p in node.metadata_props if p.key.endswith("name_scopes")]
        del node.metadata_props[:]
        node.metadata_props.extend(kept)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                prune_graph(attribute.g)


def shrink_onnx(path):
    import onnx

    model = onnx.load(path)
    prune_graph(model.graph)
    return model.SerializeToString()


if __name__ == "__main__":
    for model in map(Path, sys.argv[2:]):
        folder = Path(sys.argv[1]) / model.suffix[1:]
        folder.mkdir(parents=True, exist_ok=True)
        shrink, suffix = (shrink_pt2, ".json") if model.suffix == ".pt2" else (shrink_onnx, ".onnx")
        (folder / f"{model.parent.name}-{model.stem}{suffix}").write_bytes(shrink(model))
