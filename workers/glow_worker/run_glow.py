"""How the worker and repro.py run a model on Glow."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

from fixed_shapes import load_model
from glow_worker.bundle import Bundle
from glow_worker.old_opset import all_graphs, all_nodes, in_old_opset
from ulpine_worker import BadOption, Crashed, Unsupported, says_it_lacks

# Glow takes any opset without a word, but reads later forms as if they were those of this one.
NEWEST_OPSET = 12
# Glow's other ways of saying that it lacks something.
GAPS = re.compile(
    r"Error code: MODEL_LOADER_UNSUPPORTED|Unable to load the function: libjit|supported only"
    # It needs many operands as constants.
    r"|(must be|is not|Expect|not find) (a )?[Cc]onstant"
)
STACKS = re.compile(r"Error return stack|\*\*\* Check failure|Stack dump|\S*\(\+0x")
MISUSE = re.compile(r".*(Unknown command line arg|for the --?\S+ option|unregistered backend).*")


def name_ports(model: Any) -> None:
    """Calls them ulpine_0 and so on, inputs first, as Glow would change or refuse other names."""
    graph, names = model.graph, {}
    computed = {name for node in graph.node for name in node.output}
    for place, port in enumerate([*graph.input, *graph.output]):
        old, port.name = port.name, f"ulpine_{place}"
        if place < len(graph.input) or (old in computed and old not in names):
            names[old] = port.name
        else:
            graph.node.append(onnx.helper.make_node("Identity", [old], [port.name]))
    for node in all_nodes(model):
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    for each in all_graphs(graph):
        del each.value_info[:]
        for value in [] if each is graph else [*each.input, *each.output, *each.initializer]:
            value.name = names.get(value.name, value.name)


def cause_in(printed: str) -> str:
    """From the most telling of the ways in which Glow says why it stops."""
    for way in (
        r"(Unsupported node) found while .*(: .*)",
        # The verifier's. After optimisation, Glow calls an invalid graph unsupported too.
        r"(.+)\n(?:For comparison|From ')",
        r"Error message: Unsupported node\(s\) (found after optimizing)",
        r"Error message: +\[Operator-'(\w+)'.*\] *(:.*)",
        r"Error message: (.*)",
        r"(?m)^(?:F\d{4}.*?\]|LLVM ERROR:| +what\(\):) (.*)",
    ):
        if found := re.search(way, printed):
            return "".join(found.groups()).strip()
    return ""


def compile_bundle(exe: str, flags: list[str], folder: Path) -> str:
    """Of the folder's model.onnx. Gives what Glow printed."""
    own = ["-backend=CPU", "-model=model.onnx", "-emit-bundle=.", "-network-name=model"]
    # The static API also writes the weights as text, and each refusal prints a stack.
    faster = ["-bundle-api=dynamic", "-disable-symbolication"]
    command = [os.path.expanduser(exe), *own, *faster, *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=folder)
    if misuse := MISUSE.search(done.stderr):
        raise BadOption(misuse[0])
    if done.returncode == 0:
        return done.stdout
    print(STACKS.split(done.stderr)[0][-4000:], flush=True)
    cause = cause_in(done.stderr)
    if GAPS.search(done.stderr) or says_it_lacks(cause):
        raise Unsupported(cause)
    # It aborts after an orderly error too.
    if done.returncode < 0 and "exitOnError" not in done.stderr:
        name = signal.Signals(-done.returncode).name
        raise Crashed(f"model-compiler was killed by {name}: {cause}".removesuffix(": "))
    raise RuntimeError(cause or f"model-compiler exited with {done.returncode}")


class Glow:
    """`confirm` is given the model's file if that was converted, before Glow can be blamed."""

    def __init__(
        self,
        file: str,
        exe: str,
        shapes: dict[str, Any],
        flags: list[str],
        confirm: Callable[[Path], None] | None = None,
    ) -> None:
        model = load_model(file, shapes)
        for node in all_nodes(model):
            if node.domain not in ("", "ai.onnx"):
                raise Unsupported(f"Glow has no operators of {node.domain}")
        name_ports(model)
        converted = in_old_opset(model, NEWEST_OPSET)
        model = converted or model
        # Glow would name a node after its output, and then find that name taken.
        for place, node in enumerate(all_nodes(model)):
            node.name = node.name or f"{node.op_type}_{place}"
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            onnx.save(model, folder / "model.onnx")
            try:
                self.printed = compile_bundle(exe, flags, folder)
                self.bundle = Bundle(folder)
            except (RuntimeError, Crashed):
                if converted and confirm:
                    confirm(folder / "model.onnx")
                raise
            if converted and confirm:
                confirm(folder / "model.onnx")
        # Glow numbers a name that a constant has too, and leaves out inputs that nothing reads.
        arrays = {name.partition("__")[0]: array for name, array in self.bundle.arrays.items()}
        self.inputs = [arrays.get(port.name) for port in model.graph.input]
        self.outputs = [arrays[port.name] for port in model.graph.output]

    def timed_call(self, inputs: list[Any]) -> Any:
        for place, array in zip(self.inputs, inputs, strict=True):
            if place is not None:
                place[...] = array
        return self.bundle.call

    def run(self, inputs: list[Any]) -> list[Any]:
        self.timed_call(inputs)()
        return [array.copy() for array in self.outputs]
