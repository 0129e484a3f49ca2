"""Writes a function over tensors in linalg, and computes it with NumPy on the way."""

import string
from dataclasses import dataclass

import numpy as np

from support.programs.sample import Sample

OPEN = None


@dataclass(eq=False)
class Value:
    name: str
    shape: tuple
    dtype: str
    array: np.ndarray

    @property
    def type(self):
        return tensor_type(self.shape, self.dtype)


def tensor_type(shape, dtype):
    return f"tensor<{''.join(f'{n}x' for n in shape).replace('None', '?')}{dtype}>"


def literal(number, dtype):
    if dtype == "i1":
        return str(bool(number)).lower()
    return f"{number} : {dtype}" if dtype[0] == "i" else f"{float(number)!r} : {dtype}"


class Function:
    """Each open size is `size` in its inputs. An argument with one must come before any other use of one."""

    def __init__(self, size=0):
        self.size, self.arguments, self.lines = size, [], []

    def sized(self, shape):
        return tuple(self.size if n is OPEN else n for n in shape)

    def line(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def value(self, text, shape, dtype, array):
        return Value(self.line(text), tuple(shape), dtype, np.broadcast_to(array, self.sized(shape)))

    def argument(self, shape, dtype, array):
        self.arguments.append(Value(f"%arg{len(self.arguments)}", tuple(shape), dtype, array))
        return self.arguments[-1]

    def open_size(self):
        first = next(value for value in self.arguments if OPEN in value.shape)
        axis = self.line(f"arith.constant {first.shape.index(OPEN)} : index")
        return self.line(f"tensor.dim {first.name}, {axis} : {first.type}")

    def sizes(self, shape):
        return ", ".join(self.open_size() if n is OPEN else str(n) for n in shape)

    def constant(self, array, dtype):
        numbers = array.astype(int if dtype[0] == "i" else float).tolist()
        text = f"arith.constant dense<{numbers}> : {tensor_type(array.shape, dtype)}"
        return self.value(text, array.shape, dtype, array)

    def empty(self, shape, dtype):
        sizes = self.sizes([n for n in shape if n is OPEN])
        return self.value(f"tensor.empty({sizes}) : {tensor_type(shape, dtype)}", shape, dtype, 0.0)

    def fill(self, shape, dtype, number):
        out, scalar = self.empty(shape, dtype), self.line(f"arith.constant {literal(number, dtype)}")
        text = f"linalg.fill ins({scalar} : {dtype}) outs({out.name} : {out.type}) -> {out.type}"
        return self.value(text, shape, dtype, float(number))

    def generic(self, spec, inputs, out, body, array):
        """`spec` is as for einsum, and 0 is an axis of size 1. The body makes %r from %a, %b, .. and %out."""
        words = spec.replace("->", ",").split(",")
        loops = list(dict.fromkeys(letter for letter in words[-1] + "".join(words) if letter != "0"))
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(word)})>" for word in words)
        kinds = ", ".join('"parallel"' if loop in words[-1] else '"reduction"' for loop in loops)
        names = [f"%{letter}: {x.dtype}" for letter, x in zip(string.ascii_lowercase, inputs, strict=False)]
        return self.value(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"{operands(inputs, out)} {{\n"
            f"  ^bb0({', '.join([*names, f'%out: {out.dtype}'])}):\n    "
            + "\n    ".join([*body, f"linalg.yield %r : {out.dtype}"])
            + f"\n  }} -> {out.type}",
            out.shape,
            out.dtype,
            array,
        )

    def map(self, inputs, dtype, body, array):
        """Over the shape of the first. The others are broadcast as NumPy does."""
        shape = inputs[0].shape
        word = letters(len(shape))
        words = [
            "".join("0" if n == 1 else c for n, c in zip(x.shape[::-1], word[::-1], strict=False))[::-1]
            for x in inputs
        ]
        return self.generic(f"{','.join(words)}->{word}", inputs, self.empty(shape, dtype), body, array)

    def cast(self, x, dtype):
        """Of values that both types hold."""
        if x.dtype == dtype:
            return x
        if "f32" not in (x.dtype, dtype):
            return self.cast(self.cast(x, "f32"), dtype)
        if dtype == "f32":
            op = "uitofp" if x.dtype == "i1" else "sitofp" if x.dtype[0] == "i" else "extf"
        else:
            op = "fptosi" if dtype[0] == "i" else "truncf"
        return self.map([x], dtype, [f"%r = arith.{op} %a : {x.dtype} to {dtype}"], x.array)

    def transpose(self, x, order):
        out = self.empty([x.shape[axis] for axis in order], x.dtype)
        text = f"linalg.transpose {operands([x], out)} permutation = {list(order)}"
        return self.value(text, out.shape, x.dtype, x.array.transpose(order))

    def regroup(self, x, axis, sizes):
        """Splits the axis in two, or joins it with the next."""
        joins = len(sizes) == 1
        shape = (*x.shape[:axis], *sizes, *x.shape[axis + 1 + joins :])
        groups = [[n + (n > axis)] + [n + 1] * (n == axis) for n in range(min(len(shape), len(x.shape)))]
        op, rest = ("collapse", "") if joins else ("expand", f" output_shape [{self.sizes(shape)}]")
        text = f"tensor.{op}_shape {x.name} {groups}{rest} : {x.type} into {tensor_type(shape, x.dtype)}"
        return self.value(text, shape, x.dtype, x.array.reshape(self.sized(shape)))

    def slice(self, x, starts, shape, steps):
        window = f"{list(starts)} [{self.sizes(shape)}] {list(steps)}"
        cuts = zip(starts, self.sized(shape), steps, strict=True)
        array = x.array[tuple(slice(start, start + n * step, step) for start, n, step in cuts)]
        text = f"tensor.extract_slice {x.name}{window} : {x.type} to {tensor_type(shape, x.dtype)}"
        return self.value(text, shape, x.dtype, array)

    def concat(self, parts, axis):
        first = parts[0]
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
        names, types = (", ".join(getattr(x, key) for x in parts) for key in ("name", "type"))
        text = f"tensor.concat dim({axis}) {names} : ({types}) -> {tensor_type(shape, first.dtype)}"
        return self.value(text, shape, first.dtype, np.concatenate([x.array for x in parts], axis))

    def pad(self, x, low, high, number):
        shape = [n and n + before + after for n, before, after in zip(x.shape, low, high, strict=True)]
        scalar = self.line(f"arith.constant {literal(number, x.dtype)}")
        text = (
            f"tensor.pad {x.name} low{low} high{high} {{\n"
            f"  ^bb0({', '.join(f'%{letter}: index' for letter in letters(len(shape)))}):\n"
            f"    tensor.yield {scalar} : {x.dtype}\n  }} : {x.type} to {tensor_type(shape, x.dtype)}"
        )
        array = np.pad(x.array, np.maximum(np.transpose([low, high]), 0), constant_values=number)
        array = array[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in zip(low, high, strict=True))]
        return self.value(text, shape, x.dtype, array)

    def sample(self, *results, **options):
        names, types = (", ".join(getattr(x, key) for x in results) for key in ("name", "type"))
        head = f"func.func @f({', '.join(f'{x.name}: {x.type}' for x in self.arguments)}) -> ({types}) {{"
        text = "\n  ".join([head, *self.lines, f"return {names} : {types}"]) + "\n}\n"
        expected = {f"arg{n}": x.array for n, x in enumerate(results, len(self.arguments))}
        return Sample(text, {x.name[1:]: x.array for x in self.arguments}, expected, **options)


def letters(count):
    return "ijklmnop"[:count]


def operands(inputs, out):
    names, types = (", ".join(getattr(x, key) for x in inputs) for key in ("name", "type"))
    return f"ins({names} : {types}) " * bool(inputs) + f"outs({out.name} : {out.type})"
