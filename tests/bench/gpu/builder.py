"""Draws a graph's structure and extents from a seed, and writes its nodes."""

import random


class Wire:
    """An output of a node. Its operators add nodes, so that a graph reads like its formula."""

    def __init__(self, builder, name):
        self.builder, self.name = builder, name

    def port(self, port):
        return Wire(self.builder, f"{self.name}:{port}")

    def apply(self, op, **arguments):
        return self.builder.node(op, x=self, **arguments)

    def combine(self, op, other):
        if not isinstance(other, Wire):
            other = self.builder.node("constant", value=other)
        return self.builder.node(op, a=self, b=other)

    def __add__(self, other):
        return self.combine("add", other)

    def __sub__(self, other):
        return self.combine("sub", other)

    def __mul__(self, other):
        return self.combine("mul", other)

    def __truediv__(self, other):
        return self.combine("div", other)

    def __matmul__(self, other):
        return self.combine("matmul", other)

    def slice(self, axis, start, end, step=1):
        return self.apply("slice", slices=[None] * axis + [[start, end, step]])

    def reshape(self, *shape):
        return self.apply("reshape", shape=shape)

    def permute(self, *perm):
        return self.apply("transpose", perm=perm)


class Builder:
    """Graph number `index` of a family. `is_small` shrinks its extents, to test it on a CPU."""

    def __init__(self, family, seed, index, is_small=False):
        self.key, self.index, self.is_small = f"{family} {seed}", index, is_small
        self.random = random.Random(f"{self.key} {index}")
        self.nodes = []
        # What the table shows of the graph, and with `facts` what its PyTorch function is told.
        self.choices, self.facts = {}, {}
        self.dtype = "bf16"

    def pick(self, name, options):
        """The graphs of one seed take different entries. Of a dict, this returns the value."""
        order = random.Random(f"{self.key} {name}").sample(list(options), len(options))
        choice = self.choices[name] = order[self.index % len(order)]
        return options[choice] if isinstance(options, dict) else choice

    def pick_dtype(self, *dtypes):
        self.dtype = self.pick("dtype", dtypes)

    def pick_extent(self, name, options, most=float("inf")):
        """One of the options up to `most`, which keeps a case's work or memory within bounds."""
        return self.extent(self.pick(name, [n for n in options if n <= most] or options[:1]))

    def extent(self, n):
        return 16 * (1 + n // 16 % 3) if self.is_small and n > 16 else n

    def extents(self, extents):
        return [self.extent(n) for n in extents]

    def batch(self, options, most=float("inf")):
        n = self.pick_extent("batch", options, most)
        return min(n, 2) if self.is_small else n

    def heads(self, heads, kv_heads):
        return (2 * min(heads // kv_heads, 2), 2) if self.is_small else (heads, kv_heads)

    def node(self, op, id=None, **arguments):
        """An argument that is a wire goes to the port of its name, and the rest are attributes."""
        inputs = {key: value.name for key, value in arguments.items() if isinstance(value, Wire)}
        attrs = {k: v for k, v in arguments.items() if k not in inputs and v is not None}
        id = id or f"{op}{len(self.nodes)}"
        self.nodes.append({"id": id, "op": op, "inputs": inputs, "attrs": attrs})
        return Wire(self, id)

    def input(self, id, *shape, dtype=None, mean=0, std=1, fill=None, **attrs):
        fill = fill or {"kind": "normal", "mean": mean, "std": std}
        return self.node("input", id, shape=shape, dtype=dtype or self.dtype, fill=fill, **attrs)

    def weight(self, id, *shape, **attrs):
        return self.input(id, *shape, weight=True, **attrs)

    def gain(self, id, *shape, **attrs):
        return self.weight(id, *shape, mean=1, std=0.1, **attrs)

    def matrix(self, id, *shape):
        """The weights [..., K, N] of a product, which lie as those of nn.Linear do."""
        return self.weight(id, *shape, std=shape[-2] ** -0.5, layout="col_major")

    def linear(self, id, x, inputs, outputs):
        return x @ self.matrix(f"{id}.w", inputs, outputs) + self.weight(f"{id}.bias", outputs)

    def concat(self, parts, axis):
        return self.node("concat", axis=axis, **{f"x{i}": part for i, part in enumerate(parts)})

    def output(self, id, x, layout="row_major"):
        """The layout is always stated, so that both sides must write the same bytes."""
        self.node("output", id, x=x, layout=layout)

    def graph(self):
        return {"fuseboard": 1, "nodes": self.nodes}


def uniform(low, high):
    return {"kind": "uniform", "low": low, "high": high}
