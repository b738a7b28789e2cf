"""Spells a program of several devices as one of a single device, with a copy of it for each.

What the devices send each other becomes slices, concatenations and sums.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy, stablehlo

from .._tracing.loading import NotLowered
from . import module
from .module import Block, Op, Value

Names = dict[Value, Value]  # one process's own, for those of the program
Mesh = dict[str, int]
# With a channel, these span replicas and partitions. The others then span only partitions.
ACROSS_BOTH = ("all_gather", "all_reduce", "reduce_scatter")
COLLECTIVES = (*ACROSS_BOTH, "all_to_all", "collective_broadcast", "collective_permute")


def numbered(mesh: Mesh, axes: Sequence[str]) -> Any:
    """The devices, with a column for each place along those axes."""
    order = [[*mesh].index(axis) for axis in (*(x for x in mesh if x not in axes), *axes)]
    devices = np.arange(math.prod(mesh.values())).reshape([*mesh.values()])
    return devices.transpose(order).reshape(-1, math.prod(mesh[axis] for axis in axes))


class Grid:
    """A process's number is replica * partitions + partition. All run the same program."""

    def __init__(self, replicas: int, partitions: int, name: str, meshes: dict[str, Mesh]) -> None:
        self.processes = np.arange(replicas * partitions).reshape(replicas, partitions)
        self.names = (f"{name}_{number}" for number in itertools.count())
        self.meshes, self.label = meshes, ""
        self.ops: list[Op] = []

    def fresh(self, like: Value) -> Value:
        return like._replace(name=next(self.names))

    def add(self, kind: str, operands: Sequence[Value], like: Value, **texts: str) -> Value:
        attributes = {k: ir.Attribute.parse(text, module.context()) for k, text in texts.items()}
        result = self.fresh(like)
        self.ops.append(Op(f"stablehlo.{kind}", [*operands], [result], attributes, [], self.label))
        return result

    def filled(self, number: int, like: Value) -> Value:
        integers = like._replace(dtype="int32")
        value = self.add("constant", [], integers, value=f"dense<{number}>:{integers.type_text()}")
        return self.add("convert", [value], like)

    def part(self, x: Value, axis: int, place: int, count: int) -> Value:
        if count == 1:
            return x
        shape, starts = [*x.shape], [0] * len(x.shape)
        shape[axis] //= count
        starts[axis] = place * shape[axis]
        limits = {"start_indices": starts, "limit_indices": np.add(starts, shape).tolist()}
        limits["strides"] = [1] * len(shape)
        texts = {key: f"array<i64: {', '.join(map(str, each))}>" for key, each in limits.items()}
        return self.add("slice", [x], x._replace(shape=tuple(shape)), **texts)

    def joined(self, parts: Sequence[Value], axis: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        shape = tuple(
            size * len(parts) if a == axis else size for a, size in enumerate(parts[0].shape)
        )
        return self.add("concatenate", parts, parts[0]._replace(shape=shape), dimension=str(axis))

    def reduced(self, parts: Sequence[Value], body: Block) -> Value:
        like = parts[0]._replace(dtype=body.results[0].dtype)

        def combine(*pair: Value) -> Value:
            if len(body.ops) == 1 and body.ops[0].operands == body.arguments:
                return self.add(body.ops[0].op, pair, like)
            axes = "array<i64" + ": " * bool(like.shape) + str([*range(len(like.shape))])[1:-1]
            result = self.add("map", pair, like, dimensions=f"{axes}>")
            self.ops[-1].regions = [self.copied(body, {}, 0)]
            return result

        wide = [x if x.dtype == like.dtype else self.add("convert", [x], like) for x in parts]
        return functools.reduce(combine, wide)

    def chosen(self, parts: Sequence[Value], root: Value) -> Value:
        result, flag = parts[0], Value("", "bool", ())
        for place, part in enumerate(parts[1:], 1):
            pair = [self.add("reshape", [root], root._replace(shape=()))]
            pair.append(self.filled(place, pair[0]))
            equal = "#stablehlo<comparison_direction EQ>"
            is_root = self.add("compare", pair, flag, comparison_direction=equal)
            result = self.add("select", [is_root, part, result], part)
        return result

    def groups(self, op: Op) -> list[list[int]]:
        """The specification's process groups."""
        listed = op.attributes.get("replica_groups") or op.attributes["source_target_pairs"]
        if mesh := re.search(r"mesh = @(\w+)", str(listed)):
            if "sub_axis" in str(listed):
                raise NotLowered(f"{op.kind} along a part of an axis")
            listed = numbered(self.meshes[mesh[1]], re.findall(r'name = "([^"]*)"', str(listed)))
        channel = op.attributes.get("channel_handle")
        if not (channel and stablehlo.ChannelHandle(channel).handle > 0):
            tables = self.processes.T[:, :, None]
        elif "use_global_device_ids" in op.attributes:
            tables = self.processes.reshape(1, -1, 1)
        else:
            tables = self.processes[None] if op.op in ACROSS_BOTH else self.processes[:, :, None]
        rows = [row[row >= 0] for row in np.asarray(listed)]
        if not rows and op.op != "collective_permute":
            rows = [np.arange(tables.shape[1])]
        return [table[row].T.ravel().tolist() for row in rows for table in tables]

    def received(self, op: Op, parts: list[Value], roots: Sequence[Value]) -> list[Value]:
        """By each process of a group, from what each has sent."""
        count = len(parts)
        if op.op == "all_gather":
            return [self.joined(parts, op.number("all_gather_dim"))] * count
        if op.op == "all_to_all":
            split, concat = op.number("split_dimension"), op.number("concat_dimension")
            rows = [[self.part(x, split, place, count) for x in parts] for place in range(count)]
            return [self.joined(row, concat) for row in rows]
        if op.op == "collective_broadcast":
            return [self.chosen(parts, root) for root in roots] or parts[:1] * count
        total = self.reduced(parts, op.regions[0])
        if op.op == "all_reduce":
            return [total] * count
        return [self.part(total, op.number("scatter_dimension"), i, count) for i in range(count)]

    def communicate(self, op: Op, known: Sequence[Names]) -> None:
        """A process that is sent nothing gets zeros."""
        for place, (x, y) in enumerate(zip(op.operands, op.results, strict=False)):
            for group in self.groups(op):
                parts = [known[process][x] for process in group]
                if op.op == "collective_permute":
                    known[group[1]][y] = parts[0]
                    continue
                roots = [known[i][op.operands[-1]] for i in group if op.operands[len(op.results) :]]
                roots = [self.part(each, 0, place, len(op.results)) for each in roots]
                for process, value in zip(group, self.received(op, parts, roots), strict=True):
                    known[process][y] = value
            for names in known:
                names[y] = names.get(y) or self.filled(0, y)

    def copy(self, op: Op, names: Names, process: int) -> None:
        if op.op in COLLECTIVES:
            raise NotLowered(f"{op.kind} at {op.label}, inside a loop or a branch")
        if op.op in ("replica_id", "partition_id"):
            number = divmod(process, self.processes.shape[1])[op.op == "partition_id"]
            names[op.results[0]] = self.filled(number, op.results[0])
            return
        operands = [names.get(x, x) for x in op.operands]
        regions = [self.copied(block, names, process) for block in op.regions]
        results = [*map(self.fresh, op.results)]
        names.update(zip(op.results, results, strict=True))
        self.ops.append(replace(op, operands=operands, results=results, regions=regions))

    def copied(self, block: Block, names: Names, process: int) -> Block:
        outer, self.ops = self.ops, []
        names.update({x: self.fresh(x) for x in block.arguments})
        for op in block.ops:
            self.copy(op, names, process)
        inner, self.ops = self.ops, outer
        takes, gives = (
            [names.get(x, x) for x in each] for each in (block.arguments, block.results)
        )
        return Block(takes, inner, gives)

    def run(self, program: Block, arguments: Sequence[Sequence[Value]]) -> list[list[Value]]:
        """Each process's results, from its arguments."""
        known = [dict(zip(program.arguments, own, strict=True)) for own in arguments]
        for op in program.ops:
            self.label = op.label or self.label
            if op.op in COLLECTIVES:
                self.communicate(op, known)
                continue
            for process, names in enumerate(known):
                self.copy(op, names, process)
        return [[names[x] for x in program.results] for names in known]


def shardings(op: Op, name: str) -> list[Any]:
    listed = sdy.TensorShardingPerValueAttr(op.attributes[name]).shardings
    return [*map(sdy.TensorShardingAttr, listed)]


def shard_map(op: Op, meshes: dict[str, Mesh]) -> list[Op]:
    """The operations that stand for an sdy.manual_computation."""
    takes, gives = shardings(op, "in_shardings"), shardings(op, "out_shardings")
    mesh = meshes.get(str(gives[0].mesh_or_ref).lstrip("@"), {})
    manual = re.findall(r'"([^"]*)"', str(op.attributes["manual_axes"]))
    if not {*manual} <= mesh.keys():
        raise NotLowered(f"the mesh of {op.kind} at {op.label}")
    grid = Grid(1, math.prod(mesh.values()), op.results[0].name, meshes)
    grid.label = op.label

    def cuts(sharding: Any) -> Iterator[Any]:
        """For each axis of a tensor: the devices, with a column for each of its parts."""
        for each in sharding.dimension_shardings:
            axes = [sdy.AxisRefAttr(x).name for x in sdy.DimensionShardingAttr(each).axes]
            yield numbered(mesh, [axis for axis in axes if axis in manual])

    def shard(x: Value, sharding: Any, device: int) -> Value:
        for axis, table in enumerate(cuts(sharding)):
            x = grid.part(x, axis, int(np.argwhere(table == device)[0, 1]), table.shape[1])
        return x

    def whole(parts: Sequence[Value], tables: list[Any], devices: set[int], axis: int) -> Value:
        if axis == len(tables):
            return parts[min(devices)]
        columns = (devices & {*column} for column in tables[axis].T)
        return grid.joined([whole(parts, tables, each, axis + 1) for each in columns], axis)

    devices = range(grid.processes.size)
    given = [[shard(*pair, i) for pair in zip(op.operands, takes, strict=True)] for i in devices]
    results = zip(*grid.run(op.regions[0], given), strict=True)
    for y, sharding, parts in zip(op.results, gives, results, strict=True):
        value = whole(parts, [*cuts(sharding)], {*devices}, 0)
        grid.ops.append(Op("stablehlo.reshape", [value], [y], label=op.label))
    return grid.ops


def on_one_device(block: Block, meshes: dict[str, Mesh]) -> None:
    ops = []
    for op in block.ops:
        if op.kind == "sdy.manual_computation":
            ops += shard_map(op, meshes) if op.results else []
            continue
        for region in op.regions:
            on_one_device(region, meshes)
        ops.append(op)
    block.ops = [replace(op, index=index) for index, op in enumerate(ops)]


def read(source: Any, label: str = "") -> Block:
    """As module.read, for a single device."""
    block, meshes = module.read(source, label), {}
    for op in source.body.operations:
        if op.operation.name == "sdy.mesh":
            axes = map(sdy.MeshAxisAttr, sdy.MeshAttr(op.attributes["mesh"]).axes)
            meshes[op.attributes["sym_name"].value] = {axis.name: axis.size for axis in axes}
    on_one_device(block, meshes)
    return block
