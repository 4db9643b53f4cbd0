"""Forward and backward: each graph gives its result, and the gradients by x and by its weights."""

from builder import Wire

from . import language, vision


def differentiate(g, shape, *others):
    """The result has the layout of x, and the given shape. `others` are further inputs."""
    by_id = {node["id"]: node for node in g.nodes}
    weights = [id for id, node in by_id.items() if node["attrs"].get("weight")]
    y = Wire(g, by_id["y"]["inputs"]["x"])
    dy = g.input("dy", *shape, layout=by_id["x"]["attrs"].get("layout"))
    g.facts["by"] = ["x", *others, *weights]
    for id in g.facts["by"]:
        g.output(f"grad.{id}", g.node("grad", y=y, x=Wire(g, id), dy=dy), layout=None)


def shape_of_x(g):
    return next(node["attrs"]["shape"] for node in g.nodes if node["id"] == "x")


def llama_step(g):
    language.prefill_layer(g)
    differentiate(g, shape_of_x(g))


def conv_norm(g, id, x, inputs, outputs, size, stride=1):
    y = vision.conv(g, id, x, inputs, outputs, size, stride, has_bias=False)
    scale, shift = g.gain(f"{id}.scale", outputs), g.weight(f"{id}.shift", outputs, std=0.1)
    return y.apply("batch_norm", scale=scale, bias=shift, training=True)


def resnet_step(g):
    vision.residual_block(g, conv_norm)
    (batch, channels, side, _), stride = shape_of_x(g), g.choices["stride"]
    differentiate(g, (batch, channels * stride, *[-(-side // stride)] * 2))
    # Where the two sides round a cell to opposite signs, a ReLU passes its whole gradient or none.
    g.facts["tolerance"] = 0.15


def moe_step(g):
    language.moe_layer(g)
    differentiate(g, shape_of_x(g), "scores")


FAMILIES = llama_step, resnet_step, moe_step
