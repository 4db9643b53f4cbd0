"""run_onnx.py FOLDER: checks each NAME.onnx, and runs it on NAME.in to give NAME.out."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
failed = False
for path in sorted(Path(sys.argv[1]).glob("*.onnx")):
    try:
        onnx.checker.check_model(path, full_check=True)
        model = onnx.load(path)
        feeds = {}
        for info in model.graph.input:
            values = np.load(path.with_suffix(".in") / f"{info.name}.npy")
            feeds[info.name] = np.ascontiguousarray(values)
        # NumPy's files hold bf16 and FP8 as f32, so the model gets casts around it.
        for info in (*model.graph.input, *model.graph.output):
            own, inner = info.type.tensor_type.elem_type, f"{info.name} narrow"
            if own < onnx.TensorProto.BFLOAT16:
                continue
            for node in model.graph.node:
                for names in (node.input, node.output):
                    names[:] = [inner if name == info.name else name for name in names]
            if info.name in feeds:
                cast = onnx.helper.make_node("Cast", [info.name], [inner], to=own)
                model.graph.node.insert(0, cast)
            else:
                model.graph.node.append(onnx.helper.make_node("Cast", [inner], [info.name], to=1))
            info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
        path.with_suffix(".out").mkdir()
        for info, result in zip(model.graph.output, results, strict=True):
            np.save(path.with_suffix(".out") / f"{info.name}.npy", result)
    except Exception as error:
        print(f"{path.name}: {error}", file=sys.stderr)
        failed = True
sys.exit(failed)
