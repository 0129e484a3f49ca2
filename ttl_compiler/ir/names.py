"""What the user's code calls its buffers and tensors. Messages fall back on their numbers."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NAME
from ttl_compiler.dialects.ttl.pipes import Pipe

_PARAMETERS = "ttl.parameters"


def given_name(op: Operation) -> str | None:
    """Of a buffer's `ttl.bind_cb`, or of a module."""
    return name.data if isinstance(name := op.attributes.get(NAME), StringAttr) else None


def parameter_names(module: ModuleOp) -> tuple[str, ...]:
    """By global index. Empty where the front end gave none."""
    names = module.attributes.get(_PARAMETERS)
    return tuple(name.data for name in names) if isa(names, ArrayAttr[StringAttr]) else ()


def name_kernel(module: ModuleOp, name: str) -> None:
    module.attributes[NAME] = StringAttr(name)


def name_parameters(module: ModuleOp, names: Sequence[str]) -> None:
    module.attributes[_PARAMETERS] = ArrayAttr(map(StringAttr, names))


def buffer_name(at: Operation, index: int | None = None) -> str:
    """`buffer x_buf` or `buffer 0`, in the module of `at`. With no index, the buffer that `at` works on."""
    if index is None:
        assert isinstance(at, ttl.SyncOp | ttl.BindOp)
        index = at.buffer if isinstance(at, ttl.SyncOp) else at.index
    module = _module_of(at)
    ops = module.walk() if isinstance(module, ModuleOp) and parameter_names(module) else ()
    names = (given_name(op) for op in ops if isinstance(op, ttl.BindOp) and op.index == index)
    return f"buffer {next(filter(None, names), index)}"


def tensor_name(at: Operation, index: int) -> str:
    module = _module_of(at)
    names = parameter_names(module) if isinstance(module, ModuleOp) else ()
    return f"tensor {names[index] if index < len(names) else index}"


def pipe_name(at: Operation, pipe: Pipe) -> str:
    """`the pipe of rows from core (0, 0) to cores (1, 0) to (3, 0)`, in the module of `at`."""
    module = _module_of(at)
    ops = module.walk() if isinstance(module, ModuleOp) else ()
    names = (op.net_name for op in ops if isinstance(op, ttl.CreatePipeOp) and op.pipe == pipe)
    net = next((name.data for name in names if name), f"net {pipe.net}")
    return f"the pipe of {net} from core {pipe.source} to {pipe.to}"


def _module_of(op: Operation) -> Operation:
    parent = op.parent_op()
    return op if isinstance(op, ModuleOp) or parent is None else _module_of(parent)
