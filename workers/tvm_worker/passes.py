"""The TVM passes that a spec may name, each with those that must have run before it.

Left out: passes that need arguments, that change the function's signature, or that only make
sense at their place in the default build.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

LEGAL = ("LegalizeOps",)
ANNOTATED = (*LEGAL, "AnnotateTIROpPattern")

# Each step of lowering needs all those before it.
LOWERING = (
    "s_tir.LowerInitBlock",
    "s_tir.PlanAndUpdateBufferAllocationLocation",
    "s_tir.ConvertBlocksToOpaque",
    "s_tir.CompactBufferAllocation",
    "s_tir.LowerMatchBuffer",
    "s_tir.LowerOpaqueBlock",
    "tirx.FlattenBuffer",
)

PASSES: dict[str, tuple[str, ...]] = {
    "AdjustMatmulOrder": (),
    "AnnotateTIROpPattern": LEGAL,
    "CanonicalizeBindings": (),
    "CombineParallelMatmul": (),
    "ConvertToDataflow": (),
    "DataflowUseInplaceCalls": (),
    "DeadCodeElimination": (),
    "EliminateCommonSubexpr": (),
    "ExpandMatmulOfSum": (),
    "ExpandTupleArguments": (),
    "FoldConstant": (),
    "FuseOps": ANNOTATED,
    "FuseTIR": (*ANNOTATED, "FuseOps"),
    "FuseTransposeMatmul": (),
    "InlinePrivateFunctions": (),
    "LambdaLift": (),
    "LegalizeOps": (),
    "Normalize": (),
    "RemoveRedundantReshape": (),
    "RemoveUnusedOutputs": (),
    "RemoveUnusedParameters": (),
    "ReorderPermuteDimsAfterConcat": (),
    "ReorderTakeAfterMatmul": (),
    "RewriteDataflowReshape": LEGAL,
    "TopologicalSort": (),
    # These two trade accuracy for speed on purpose.
    "FastMathTransform": (),
    "ToMixedPrecision": (),
    **{name: LOWERING[:step] for step, name in enumerate(LOWERING)},
    "s_tir.CanonicalizeLoop": (),
    "s_tir.StmtSimplify": (),
    "s_tir.HoistExpression": LOWERING,
    "s_tir.HoistIfThenElse": LOWERING,
    "s_tir.LoopPartition": LOWERING,
    "s_tir.RenormalizeSplitPattern": LOWERING,
    "s_tir.RewriteUnsafeSelect": LOWERING,
    "tirx.CommonSubexprElim": LOWERING,
    "tirx.ConvertSSA": LOWERING,
    "tirx.RemoveNoOp": LOWERING,
    "tirx.StmtSimplify": LOWERING,
    "tirx.StorageRewrite": LOWERING,
    "tirx.UnrollLoop": LOWERING,
    "tirx.VectorizeLoop": LOWERING,
}


def constructor(name: str) -> Any:
    """None if this build of TVM lacks the pass."""
    import tvm

    package, _, short = name.rpartition(".")
    transform = getattr(getattr(tvm, package or "relax", None), "transform", None)
    return getattr(transform, short, None)


def available() -> dict[str, tuple[str, ...]]:
    return {name: needs for name, needs in PASSES.items() if all(map(constructor, (name, *needs)))}


@dataclass
class Pass:
    name: str

    def __call__(self, module: Any) -> Any:
        return constructor(self.name)()(module)

    def __repr__(self) -> str:
        """As repro.py makes it."""
        package, _, short = self.name.rpartition(".")
        return f"{f'tvm.{package}' if package else 'relax'}.transform.{short}()"


def schedule(chosen: list[str]) -> tuple[list[Pass], list[Pass]]:
    """The Relax passes and the TIR passes to run, in order, with missing prerequisites added."""
    order: list[str] = []
    for name in chosen:
        order += [need for need in PASSES[name] if need not in order]
        order.append(name)
    return [Pass(n) for n in order if "." not in n], [Pass(n) for n in order if "." in n]
