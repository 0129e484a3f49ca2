"""Functions over tensors, with ragged and open sizes. All values are small integers, and so are exact."""

import math

import numpy as np

from support.programs.linalg import OPEN, Function, letters
from support.programs.sample import small_integers

SIZES = (1, 2, 3, 7, 12, 32, 33, 40, 64, 100)
MOST_ELEMENTS = 40_000
BINARY = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "maximumf": np.maximum}
INTEGER = {"addi": np.add, "muli": np.multiply, "minsi": np.minimum, "floordivsi": np.floor_divide}
INTEGER |= {"remsi": np.fmod, "xori": np.bitwise_xor, "andi": np.bitwise_and}
JOINS = {"addf": (np.sum, 0), "maximumf": (np.max, -99), "minimumf": (np.min, 99)}


def tensors(rng):
    program = _Program(rng)
    steps = [getattr(program, name) for name in dir(program) if name.startswith("step_")]
    steps += [program.step_binary, program.step_reduce, program.step_product, program.step_centre]
    while len(program.values) < program.length:
        x = program.values[-1] if rng.random() < 0.8 else rng.choice(program.values)
        if (made := rng.choice(steps)(x)) is not None:
            program.values.append(program.bounded(made))
    results = {program.values[-1]: None, **dict.fromkeys(rng.sample(program.values, rng.random() < 0.3))}
    return program.f.sample(*results)


class _Program:
    """A step gives None where it does not fit the value."""

    def __init__(self, rng):
        self.rng, self.f = rng, Function(rng.choice((0, 1, 5, 32, 45, 70)))
        self.dtype, self.length = rng.choice(("f32", "bf16")), rng.randint(2, 7)
        # Few sizes, so that different axes often have the same.
        self.sizes = rng.sample(SIZES, 3)
        while not self.fits(shape := rng.choices(self.sizes, k=rng.choice((1, 2, 2, 2, 3, 3, 4)))):
            self.sizes.append(2)
        if rng.random() < 0.5:
            shape[0 if rng.random() < 0.4 else rng.randrange(len(shape))] = OPEN
            self.sizes += [OPEN] * (rng.random() < 0.5)
        self.values = [self.argument(shape)]

    def fits(self, shape):
        return len(shape) < 6 and math.prod(n or 70 for n in shape) <= MOST_ELEMENTS

    def argument(self, shape):
        array = small_integers(self.rng, self.f.sized(shape))
        if OPEN not in shape and array.size < 500 and self.rng.random() < 0.2 and self.f.arguments:
            return self.f.constant(array, self.dtype)
        return self.f.argument(shape, self.dtype, array)

    def operand(self, shape):
        earlier = [x for x in self.values if x.shape == tuple(shape)]
        return self.rng.choice(earlier) if earlier and self.rng.random() < 0.6 else self.argument(shape)

    def bounded(self, x):
        """In the program's type, and within ±15."""
        if np.abs(x.array).max(initial=0) > 15:
            body = [f"%c{n} = arith.constant {number} : f32" for n, number in enumerate((0.0625, 16.0, 7.0))]
            body += [
                "%p = arith.mulf %a, %c0 : f32",
                "%q = math.floor %p : f32",
                "%s = arith.mulf %q, %c1 : f32",
            ]
            body += ["%t = arith.subf %a, %s : f32", "%r = arith.subf %t, %c2 : f32"]
            x = self.f.map([self.f.cast(x, "f32")], "f32", body, x.array % 16 - 7)
        return self.f.cast(x, self.dtype)

    def fixed_axis(self, x):
        axes = [axis for axis, n in enumerate(x.shape) if n is not OPEN]
        return self.rng.choice(axes) if axes else None

    def combine(self, x, y):
        name = self.rng.choice(list(BINARY))
        return self.f.map(
            [x, y], x.dtype, [f"%r = arith.{name} %a, %b : {x.dtype}"], BINARY[name](x.array, y.array)
        )

    def step_binary(self, x):
        shape = [n if self.rng.random() < 0.7 else 1 for n in x.shape]
        return self.combine(x, self.operand(shape[self.rng.choice((0, 0, 1, len(shape))) :]))

    def step_spread(self, x):
        shape = list(x.shape)
        shape.insert(axis := self.rng.randint(0, len(shape)), self.rng.choice(self.sizes))
        if not self.fits(shape):
            return None
        word, y = letters(len(shape)), self.operand(shape)
        spec, body = f"{word.replace(word[axis], '')},{word}->{word}", [f"%r = arith.addf %a, %b : {x.dtype}"]
        array = np.expand_dims(x.array, axis) + y.array
        return self.f.generic(spec, [x, y], self.f.empty(shape, x.dtype), body, array)

    def step_reduce(self, x, keeps=False):
        if not x.shape:
            return None
        axes = self.rng.sample(
            range(len(x.shape)), self.rng.choice((1, 1, self.rng.randint(1, len(x.shape))))
        )
        name, word = self.rng.choice(list(JOINS)), letters(len(x.shape))
        join, first = JOINS[name]
        x = self.f.cast(x, "f32") if name == "addf" else x
        own = [
            ("0", 1) if axis in axes else each for axis, each in enumerate(zip(word, x.shape, strict=True))
        ]
        own = [each for each in own if keeps or each[0] != "0"]
        return self.f.generic(
            f"{word}->{''.join(letter for letter, _ in own)}",
            [x],
            self.f.fill([n for _, n in own], x.dtype, first),
            [f"%r = arith.{name} %a, %out : {x.dtype}"],
            join(x.array, tuple(axes), keepdims=keeps, initial=first),
        )

    def step_centre(self, x):
        total = self.step_reduce(x, keeps=True)
        return total and self.combine(x, self.bounded(total))

    def step_product(self, x):
        rng, word = self.rng, letters(len(x.shape))
        if not word:
            return None
        inner = word[-1] if rng.random() < 0.7 else rng.choice(word)
        extents = {**dict(zip(word, x.shape, strict=True)), "z": rng.choice(self.sizes)}
        own = [inner, "z"][: 1 + (rng.random() < 0.85)]
        other = "".join(
            [c for c in word[:-2] if c != inner and rng.random() < 0.6] + rng.sample(own, len(own))
        )
        result = word.replace(inner, "") + "z" * ("z" in other)
        if not all(self.fits([extents[c] for c in each]) for each in (other, result)):
            return None
        y, spec = self.operand([extents[c] for c in other]), f"{word},{other}->{result}"
        widen = (
            "%{0}32 = arith.extf %{0} : bf16 to f32"
            if x.dtype == "bf16"
            else "%{0}32 = arith.negf %{0} : f32"
        )
        body = [
            *map(widen.format, "ab"),
            "%p = arith.mulf %a32, %b32 : f32",
            "%r = arith.addf %out, %p : f32",
        ]
        out = self.f.fill([extents[c] for c in result], "f32", 0)
        return self.f.generic(spec, [x, y], out, body, np.einsum(spec, x.array, y.array))

    def step_transpose(self, x):
        return (
            self.f.transpose(x, self.rng.sample(range(len(x.shape)), len(x.shape))) if x.shape[1:] else None
        )

    def step_reshape(self, x):
        if (axis := self.fixed_axis(x)) is None:
            return None
        size = x.shape[axis]
        if x.shape[axis + 1 :] and x.shape[axis + 1] and self.rng.random() < 0.5:
            return self.f.regroup(x, axis, [size * x.shape[axis + 1]])
        outer = self.rng.choice([n for n in range(1, size + 1) if size % n == 0])
        return self.f.regroup(x, axis, [outer, size // outer]) if len(x.shape) < 5 else None

    def step_slice(self, x):
        if (axis := self.fixed_axis(x)) is None:
            return None
        starts, shape, steps = [0] * len(x.shape), list(x.shape), [1] * len(x.shape)
        starts[axis], steps[axis] = self.rng.randrange(shape[axis]), self.rng.choice((1, 1, 2, 3))
        shape[axis] = self.rng.randint(1, len(range(starts[axis], shape[axis], steps[axis])))
        return self.f.slice(x, starts, shape, steps)

    def step_concat(self, x):
        if (axis := self.fixed_axis(x)) is None:
            return None
        shape = (*x.shape[:axis], self.rng.choice(self.sizes) or 5, *x.shape[axis + 1 :])
        return self.f.concat(self.rng.sample([x, self.operand(shape)], 2), axis) if self.fits(shape) else None

    def step_pad(self, x):
        low, high = ([self.rng.choice((0, 0, 1, 3)) * bool(n) for n in x.shape] for _ in range(2))
        return self.f.pad(x, low, high, self.rng.choice((0, 5))) if x.shape else None

    def step_mask(self, x):
        if not x.shape:
            return None
        axes, shift = self.rng.choices(range(len(x.shape)), k=2), self.rng.randint(-3, 3)
        places = np.indices(x.array.shape)
        body = [f"%i{n} = linalg.index {axis} : index" for n, axis in enumerate(axes)]
        body += [f"%c = arith.constant {shift} : index", "%s = arith.addi %i1, %c : index"]
        body += ["%r = arith.cmpi sle, %i0, %s : index"]
        mask = self.f.map([x], "i1", body, places[axes[0]] <= places[axes[1]] + shift)
        y = self.operand(x.shape)
        array = np.where(mask.array, x.array, y.array)
        return self.f.map([mask, x, y], x.dtype, [f"%r = arith.select %a, %b, %c : {x.dtype}"], array)

    def step_integers(self, x):
        name, dtype = self.rng.choice(list(INTEGER)), self.rng.choice(("i16", "i32"))
        number = self.rng.choice((3, 6, -5))
        body = [f"%c = arith.constant {number} : {dtype}", f"%r = arith.{name} %a, %c : {dtype}"]
        array = INTEGER[name](x.array.astype(int), number).astype(float)
        return self.f.map([self.f.cast(x, dtype)], dtype, body, array)
