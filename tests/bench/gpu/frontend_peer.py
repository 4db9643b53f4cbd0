"""The attention of serving.py through NVIDIA's cudnn-frontend."""

import itertools

import cudnn
import torch
from targets import peer_us

MOST_PLANS = 6
TYPES = {
    torch.bfloat16: cudnn.data_type.BFLOAT16,
    torch.float8_e4m3fn: cudnn.data_type.FP8_E4M3,
    torch.float32: cudnn.data_type.FLOAT,
    torch.int32: cudnn.data_type.INT32,
}


class Attention:
    """A frontend graph, with the memory of its tensors."""

    def __init__(self, implementation, heads, kv_heads, depth, device="cuda", **arguments):
        self.heads, self.kv_heads, self.depth, self.device = heads, kv_heads, depth, device
        wide = cudnn.data_type.FLOAT
        self.graph = cudnn.pygraph(intermediate_data_type=wide, compute_data_type=wide, **arguments)
        self.options = dict(generate_stats=False, attn_scale=depth**-0.5)
        self.implementation, self.memory = implementation, {}

    def input(self, x, dtype):
        x = x.to(self.device, dtype)
        tensor = self.graph.tensor(dim=x.shape, stride=x.stride(), data_type=TYPES[dtype])
        self.memory[tensor] = x
        return tensor

    def output(self, tensor, like):
        x = self.memory[tensor] = torch.empty_like(self.memory[like])
        tensor.set_output(True).set_dim(x.shape).set_stride(x.stride())
        return tensor.set_data_type(TYPES[x.dtype])

    def random(self, batch, heads, tokens, dtype=torch.bfloat16):
        return self.input(torch.randn(batch, heads, tokens, self.depth, device=self.device), dtype)

    def numbers(self, values):
        return self.input(torch.tensor(values).view(-1, 1, 1, 1), torch.int32)

    def paged(self, batch, keys, size):
        pages = batch * keys // size
        q = self.random(batch, self.heads, 1)
        k, v = (self.random(pages, self.kv_heads, size) for _ in "kv")
        table = torch.arange(pages).flip(0).view(batch, 1, -1, 1)
        y, _ = self.graph.sdpa(
            *(q, k, v),
            use_padding_mask=True,
            seq_len_q=self.numbers([1] * batch),
            seq_len_kv=self.numbers([keys] * batch),
            paged_attention_k_table=self.input(table, torch.int32),
            paged_attention_v_table=self.input(table, torch.int32),
            paged_attention_max_seq_len_kv=keys,
            implementation=self.implementation,
            **self.options,
        )
        self.output(y, q)

    def ragged(self, offsets):
        lengths = [end - start for start, end in itertools.pairwise(offsets)]

        def by_token(heads):
            # The sequences lie end to end at the start of this.
            x = torch.randn(len(lengths), max(lengths), heads, self.depth, device=self.device)
            return with_offsets(self.input(x.transpose(1, 2), torch.bfloat16), heads)

        def with_offsets(tensor, heads):
            tensor.set_ragged_offset(self.numbers([at * heads * self.depth for at in offsets]))
            return tensor

        q, k, v = map(by_token, (self.heads, self.kv_heads, self.kv_heads))
        y, _ = self.graph.sdpa(
            *(q, k, v),
            use_causal_mask=True,
            use_padding_mask=True,
            seq_len_q=self.numbers(lengths),
            seq_len_kv=self.numbers(lengths),
            implementation=self.implementation,
            **self.options,
        )
        with_offsets(self.output(y, q), self.heads)

    def fp8(self, batch, tokens):
        heads = self.heads, self.kv_heads, self.kv_heads
        q, k, v = (self.random(batch, n, tokens, torch.float8_e4m3fn) for n in heads)
        values = 1, 1, 1, 1 / 256, 256, 1
        scales = [self.input(torch.full((1, 1, 1, 1), x), torch.float32) for x in values]
        y, _, *amaxes = self.graph.sdpa_fp8(q, k, v, *scales, use_causal_mask=True, **self.options)
        self.output(y, q)
        for amax in amaxes:
            self.output(amax, scales[0])

    def count_plans(self):
        try:
            self.graph.validate()
            self.graph.build_operation_graph()
            self.graph.create_execution_plans([cudnn.heur_mode.A])
        except cudnn.cudnnGraphNotSupportedError:
            return 0
        return self.graph.get_execution_plan_count()


def time_plan(attention, index, handle):
    graph = attention.graph
    try:
        graph.build_plan_at_index(index)
    except cudnn.cudnnGraphNotSupportedError:
        return float("inf")
    size = max(graph.get_workspace_size_plan_at_index(index), 1)
    workspace = torch.empty(size, dtype=torch.uint8, device="cuda")

    def execute():
        cudnn.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
        graph.execute_plan_at_index(attention.memory, workspace, index, handle=handle)

    torch.cuda.synchronize()
    return peer_us(execute)


def best_us(form, heads, kv_heads, depth, *extents):
    handle, times = cudnn.create_handle(), []
    # The frontend states attention as one operation, or as a pattern of several.
    for how in cudnn.attention_implementation.AUTO, cudnn.attention_implementation.COMPOSITE:
        attention = Attention(how, heads, kv_heads, depth, handle=handle)
        getattr(attention, form)(*extents)
        count = min(attention.count_plans(), MOST_PLANS)
        times += [time_plan(attention, index, handle) for index in range(count)]
    return min(times)
