"""Draws what TVM is to do to a program: steps of a schedule, further passes, and their settings."""

from __future__ import annotations

import ast
import os
import random
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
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
INHERITED_SHARE = 0.8  # of a parent's steps, passes and settings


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


def attempts(program: Program, dice: random.Random, main: Any) -> Iterator[list[str]]:
    """The steps so far, before each call of TVM that adds one, and in the end.

    Only those stay that TVM accepts, which is its promise that they keep the meaning. The program's
    own come first, and most of them stay.
    """
    import tvm

    schedule = tvm.s_tir.Schedule(main, error_render_level="none")
    parameters = [each.arg for each in program.main.args.args]
    old = [ast.unparse(each) for each in program.steps if dice.random() < INHERITED_SHARE]
    wanted = len(old) + dice.randint(0, 2) if old else dice.randint(1, MOST_STEPS)
    steps: list[str] = []
    for step in old + [""] * wanted * TRIES:
        trial = schedule.copy()
        try:
            step = step or draw_step(dice, trial, parameters)
            yield [*steps, step]
            exec(step, {"sch": trial})
            schedule, steps = trial, [*steps, step]
        except MemoryError:
            raise
        except Exception:
            pass
        yield steps
        if len(steps) == wanted:
            return


def draw_steps(program: Program, dice: random.Random, file: Path) -> list[ast.stmt]:
    """In a child process. If TVM crashes there, the last step is the one that it crashed in."""
    file.write_text(program.text())
    main, own = run_file(file)["main"], random.Random(dice.getrandbits(64))
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            for steps in attempts(program, own, main):
                os.write(writer, f"{'; '.join(steps)}\n".encode())
            os._exit(0)
        except BaseException as error:
            os.write(writer, f"{error!r}\n".encode())
        finally:
            os._exit(os.EX_SOFTWARE)
    os.close(writer)
    with open(reader) as pipe:
        lines = ["", *pipe]
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    # Neither is TVM's crash, and going on would give this seed another program.
    if code == os.EX_SOFTWARE:
        raise RuntimeError(f"drawing a schedule failed: {lines[-1].strip()}")
    if code == -signal.SIGKILL:
        raise RuntimeError("drawing a schedule was killed, perhaps for lack of memory")
    return ast.parse(lines[-1]).body


def add_transforms(
    program: Program, dice: random.Random, passes: Mapping[str, Sequence[str]], file: Path
) -> None:
    """Varies those that it has. `passes` has those that each needs before it. `file` is scratch."""
    has_blocks = program.has_blocks()
    program.steps = draw_steps(program, dice, file) if has_blocks else []
    names = [re.sub(r"^tvm\.|transform\.|\(\)", "", ast.unparse(x)) for x in program.passes]
    names = [name for name in names if dice.random() < INHERITED_SHARE]
    order: list[str] = []
    for name in names + dice.sample([*passes], dice.choice([0, 0, 0, 1, 2, 3])):
        needs = passes[name] if has_blocks else passes[name][-1:]
        order += [each for each in (*needs, name) if each not in order]
    calls = ", ".join("tvm.{}.transform.{}()".format(*name.split(".")) for name in order)
    chosen = dict(ast.literal_eval(x) for x in program.settings if dice.random() < INHERITED_SHARE)
    chosen |= {key: dice.choice(each) for key, each in SETTINGS.items() if dice.random() < 0.2}
    lists: Any = ast.parse(f"[{calls}], {[*chosen.items()]}", mode="eval").body
    program.passes, program.settings = (each.elts for each in lists.elts)
