"""The layers of a transformer model (sup v5) that follow its convolutions.

A token attends only to its neighbours. So the queries go in blocks, each against just the keys
that its windows cover, and time and memory grow in proportion to the chunk.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from edged.networks.architecture import BLOCK_TOKENS, Transformer
from edged.networks.nodes import Graph, Weights

_UNSEEN = -30_000.0  # fits in float16, and is finite so that rows of padding stay numbers
_NORM_EPSILON = 1e-5


class _Layout(NamedTuple):
    """What depends on the chunk's length alone. At a fixed shape it folds into constants."""

    tokens: str  # [1]
    queries: str  # [blocks, BLOCK_TOKENS]: which tokens
    keys: str  # [blocks, keys of a block]
    mask: str  # [blocks, BLOCK_TOKENS, keys of a block]
    cosines: str  # [tokens, head width]
    sines: str  # the same, with the first half negated


def add_transformer(graph: Graph, x: str, shape: Transformer, weights: Weights) -> str:
    """[batch, width, tokens] -> scores [batch, steps, transitions]"""
    width = weights["crf.linear.weight"].shape[1]
    layout = _layout(graph, x, shape, width // shape.heads)
    x = graph.add("Transpose", x, perm=[0, 2, 1])
    for index in range(shape.layers):
        prefix = f"transformer_encoder.{index}."
        own = {name.removeprefix(prefix): weights[name] for name in weights if prefix in name}
        x = _joined(graph, x, _attention(graph, x, shape, own, layout), shape)
        x = graph.add("Mul", x, graph.constant(own["norm1.weight"]))
        values, gates = (graph.dense(x, half) for half in np.split(own["ff.fc1.weight"], 2))
        fed = graph.dense(graph.add("Mul", values, graph.swish(gates)), own["ff.fc2.weight"])
        x = graph.add("Mul", _joined(graph, x, fed, shape), graph.constant(own["norm2.weight"]))
    x = graph.dense(x, weights["upsample.linear.weight"], weights["upsample.linear.bias"])
    x = graph.add("Reshape", x, graph.integers(0, -1, width))
    return graph.dense(x, weights["crf.linear.weight"] * np.float32(shape.score_gain))


def _layout(graph: Graph, x: str, shape: Transformer, head_width: int) -> _Layout:
    add, integers = graph.add, graph.integers
    tokens = add("Slice", add("Shape", x), integers(2), integers(3))
    count = add("Squeeze", tokens, integers(0))

    def column(step: int) -> str:
        limits = graph.constant(0, np.int64), count, graph.constant(step, np.int64)
        return add("Unsqueeze", add("Range", *limits), integers(1))

    def within_chunk(positions: str) -> str:
        return add("Min", add("Max", positions, integers(0)), add("Sub", tokens, integers(1)))

    query_offsets = np.arange(BLOCK_TOKENS)
    key_offsets = np.arange(-shape.tokens_before, BLOCK_TOKENS + shape.tokens_after)
    starts = column(BLOCK_TOKENS)
    queries = within_chunk(add("Add", starts, integers(*query_offsets)))
    wanted_keys = add("Add", starts, integers(*key_offsets))
    keys = within_chunk(wanted_keys)

    ahead = key_offsets - query_offsets[:, None]
    in_window = (-shape.tokens_before <= ahead) & (ahead <= shape.tokens_after)
    mask = add(
        "Where",
        add("Unsqueeze", add("Equal", keys, wanted_keys), integers(1)),
        graph.constant(np.where(in_window, 0, _UNSEEN), np.float32),
        graph.constant(_UNSEEN, np.float32),
    )

    rates = shape.rotary_base ** (-np.arange(0, head_width, 2) / head_width)
    positions = add("Cast", column(1), to=TensorProto.FLOAT)
    angles = add("Mul", positions, graph.constant(np.concatenate([-rates, rates]), np.float32))
    tables = map(graph.narrowed, (mask, add("Cos", angles), add("Sin", angles)))
    return _Layout(tokens, queries, keys, *tables)


def _attention(graph: Graph, x: str, shape: Transformer, own: Weights, layout: _Layout) -> str:
    """[batch, tokens, width] in and out."""
    add, integers = graph.add, graph.integers
    to_queries, to_keys, to_values = np.split(own["self_attn.Wqkv.weight"], 3)
    head_width = len(to_queries) // shape.heads
    to_queries = to_queries / np.float32(np.sqrt(head_width))

    def by_head(x: str) -> str:
        x = add("Reshape", x, integers(0, 0, shape.heads, head_width))
        return add("Transpose", x, perm=[0, 2, 1, 3])

    def rotated(x: str) -> str:
        swapped = add("Concat", *reversed(graph.split(x, 2, axis=3)), axis=3)
        return add("Add", add("Mul", x, layout.cosines), add("Mul", swapped, layout.sines))

    queries, keys, values = (by_head(graph.dense(x, m)) for m in (to_queries, to_keys, to_values))
    # Each becomes [batch, heads, blocks, its tokens for one block, head width].
    queries = add("Gather", rotated(queries), layout.queries, axis=2)
    keys = add("Gather", rotated(keys), layout.keys, axis=2)
    values = add("Gather", values, layout.keys, axis=2)
    affinities = add("MatMul", queries, add("Transpose", keys, perm=[0, 1, 2, 4, 3]))
    x = add("MatMul", add("Softmax", add("Add", affinities, layout.mask), axis=4), values)
    x = add("Reshape", add("Transpose", x, perm=[0, 2, 3, 1, 4]), integers(0, -1, len(to_keys)))
    x = add("Slice", x, integers(0), layout.tokens, integers(1))  # the last block's padding goes
    return graph.dense(x, own["self_attn.out_proj.weight"], own["self_attn.out_proj.bias"])


def _joined(graph: Graph, x: str, update: str, shape: Transformer) -> str:
    """The residual sum over its root mean square, as the operators that runtimes fuse."""
    add = graph.add
    x = graph.widened(add("Add", update, add("Mul", x, graph.constant(shape.residual_gain))))
    mean_square = add("ReduceMean", add("Pow", x, graph.constant(2, np.float32)), axes=[-1])
    root = add("Sqrt", add("Add", mean_square, graph.constant(_NORM_EPSILON, np.float32)))
    return graph.narrowed(add("Div", x, root))
