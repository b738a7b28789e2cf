"""Draws what TVM is to do to a program: steps of a schedule, further passes, and their settings."""

from __future__ import annotations

import ast
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._tracing.loading import run_file
from .generate import Letters, templates
from .program import Program

# b and other are blocks; l, next, any and far are loops: of b, just inside l, of b, and of other.
STEPS = templates("""
split({l}, [None, {c}]);  split({l}, [None, {c}]);  split({l}, [{c}, None])
split({l}, [None, {c}, {d}]);  fuse({l}, {next});  fuse({l}, {next});  reorder({any}, {l})
reorder({next}, {l});  merge({l}, {far});  loop_partition({l}, [{c}, None]);  add_unit_loop({l})
parallel({l});  vectorize({last});  unroll({l});  compute_at({b}, {far}, {flag})
compute_at({b}, {far});  compute_at({b}, {far});  compute_inline({b})
reverse_compute_at({b}, {far}, {flag});  reverse_compute_at({b}, {far})
reverse_compute_inline({b});  cache_read({b}, {read}, {scope});  cache_write({b}, 0, {scope})
reindex({b}, ('read', {read}));  reindex({b}, ('write', 0));  cache_index({b}, 'global', {read})
set_scope({b}, 0, 'local');  decompose_reduction({b}, {l});  rfactor({l}, 0);  rfactor({l}, -1)
blockize({l});  storage_align({b}, 0, 0, {c}, 1);  decompose_padding({b}, {l})
rolling_buffer({b}, 0);  transform_layout({b}, ('write', 0), {layout})
transform_layout({b}, ('write', 0), {layout}, pad_value=0);  transform_block_layout({b}, {order})
fuse_reduction_epilogue({b}, {other});  pad_einsum({b}, {padding})
annotate({l}, 'pragma_auto_unroll_max_step', 16)
""")
SIMPLIFIER_SWITCHES = (
    "transitively_prove_inequalities",
    "convert_boolean_to_and_of_ors",
    "apply_constraints_to_boolean_branches",
)
SETTINGS: dict[str, list[Any]] = {
    "tirx.StmtSimplify": [{name: True} for name in SIMPLIFIER_SWITCHES],
    "tirx.UnrollLoop": [{"auto_max_step": 32}, {"auto_max_extent": 4, "explicit_unroll": 0}],
    "s_tir.LoopPartition": [{"partition_const_loop": True}],
    "s_tir.HoistIfThenElse": [{"support_block_scope_hoisting": True}],
}
MOST_STEPS = 6
TRIES = 6  # for each step


def blocks_in(schedule: Any, parent: Any) -> list[Any]:
    children = schedule.get_child_blocks(parent)
    return [*children, *(each for child in children for each in blocks_in(schedule, child))]


def draw_step(dice: random.Random, schedule: Any, parameters: Sequence[str]) -> str:
    """Raises whatever it meets if the step does not suit the block."""
    blocks = [schedule.get(each) for each in blocks_in(schedule, schedule.get_sblock("root"))]
    block = dice.choice(blocks)
    name, other = block.name_hint, dice.choice([x for x in blocks if x is not block] or blocks)
    depth = len(schedule.get_loops(name))
    place, c = dice.randrange(max(depth, 1)), dice.choice([2, 2, 3, 4, 5])

    def loop(of: str, at: int) -> str:
        return f"sch.get_loops({of!r})[{at}]"

    def index_map(rank: int, tiles: bool) -> str:
        names = [f"a{i}" for i in range(rank)]
        mapped = dice.sample(names, rank)
        if tiles:
            mapped += [f"{mapped[0]} % {c}"]
            mapped[0] += f" // {c}"
        return f"lambda {', '.join(names)}: ({', '.join(mapped)},)"

    def draw(letter: str, _: Letters) -> str:
        if letter == "layout" and block.writes[0].buffer.name in parameters:
            raise ValueError("that would change the function's signature")
        ways = {
            "b": lambda: repr(name),
            "other": lambda: repr(other.name_hint),
            "l": lambda: loop(name, place),
            "next": lambda: loop(name, place + 1),
            "last": lambda: loop(name, depth - 1),
            "any": lambda: loop(name, dice.randrange(depth)),
            "far": lambda: loop(
                other.name_hint, dice.randrange(len(schedule.get_loops(other.name_hint)))
            ),
            "c": lambda: c,
            "d": lambda: dice.randint(1, 3),
            "flag": lambda: "preserve_unit_loops=True",
            "read": lambda: dice.randrange(len(block.reads)),
            "scope": lambda: repr(dice.choice(["global", "local"])),
            "layout": lambda: index_map(len(block.writes[0].region), dice.random() < 0.7),
            "order": lambda: index_map(len(block.iter_vars), dice.random() < 0.3),
            "padding": lambda: [dice.choice([1, c]) for _ in block.iter_vars],
        }
        return str(ways[letter]())

    return "sch." + dice.choice(STEPS).format_map(Letters(draw))


def add_steps(program: Program, dice: random.Random, file: Path) -> None:
    """Those that TVM accepts, which is its promise that they keep the meaning."""
    import tvm

    file.write_text(program.text())
    main = run_file(file)["main"]
    schedule = tvm.s_tir.Schedule(main, error_render_level="none")
    parameters = [each.arg for each in program.main.args.args]
    wanted = dice.randint(1, MOST_STEPS)
    for _ in range(wanted * TRIES):
        trial = schedule.copy()
        try:
            exec(step := draw_step(dice, trial, parameters), {"sch": trial})
        except Exception:
            continue
        schedule = trial
        program.steps += ast.parse(step).body
        if len(program.steps) == wanted:
            return


def add_transforms(
    program: Program, dice: random.Random, passes: Mapping[str, Sequence[str]], file: Path
) -> None:
    """`passes` has those that each needs before it. `file` is scratch."""
    if has_blocks := any(isinstance(node, ast.With) for node in ast.walk(program.main)):
        add_steps(program, dice, file)
    order: list[str] = []
    for name in dice.sample([*passes], dice.choice([0, 0, 0, 1, 2, 3])):
        needs = passes[name] if has_blocks else passes[name][-1:]
        order += [each for each in (*needs, name) if each not in order]
    calls = ", ".join("tvm.{}.transform.{}()".format(*name.split(".")) for name in order)
    chosen = [(key, dice.choice(each)) for key, each in SETTINGS.items() if dice.random() < 0.2]
    lists: Any = ast.parse(f"[{calls}], {chosen}", mode="eval").body
    program.passes, program.settings = (each.elts for each in lists.elts)
