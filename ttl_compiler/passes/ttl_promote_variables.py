from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.program import Program
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.passes.base import Pass


@dataclass(frozen=True)
class PromoteVariables(Pass):
    """Turn annotated variables, which tt-lang keeps in a `memref`, into values.

    %k = memref.alloca() : memref<1xi64>
    memref.store %zero, %k[%c0]
    scf.for .. {                               scf.for .. iter_args(%k = %zero) {
      %old = memref.load %k[%c0]         =>      %new = arith.addi %k, %one
      %new = arith.addi %old, %one               scf.yield %new
      memref.store %new, %k[%c0]               }
    }
    """

    name = "ttl-promote-variables"

    def run(self, module: ModuleOp) -> None:
        for thread in thread_functions(module):
            if any(inner.name == "memref.alloca" for inner in thread.walk()):
                # Few kernels have variables, and the others should not wait for this import.
                from ttl_compiler.passes.rewrites.memrefs import promote

                Program.of(module)
                promote(thread)
