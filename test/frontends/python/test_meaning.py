"""A thread prints what Python prints for the same lines, on each of three cores."""

import numpy as np
import pytest

from support import plain_python, snippets

TOP = """
import collections, dataclasses
SIZES = {"a": 2, "b": 5}
Pair = collections.namedtuple("Pair", "row column")

@dataclasses.dataclass
class Span:
    start: int
    size: int = 2

    def stop(self):
        return self.start + self.size

def sign(n):
    if n < 0:
        return -1
    if n == 0:
        return 0
    return 1

def first_multiple(n, of):
    for i in range(1, 9):
        if i * n % of == 0:
            return i, True
    return -1, False

def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)

def evens(n):
    for i in range(n):
        if i % 2 == 0:
            yield i

@contextlib.contextmanager
def bracket(n):
    print("in", n)
    yield n + 1
    print("out", n)
"""
SNIPPETS = {
    "floor": "print((x - 7) // 2, (x - 7) % 4, 7 // (x - 3), 7 % (x - 3), -(-x // 2), divmod(x - 5, 3))",
    "bits": "print(x << 3, (x - 2) >> 1, x & 6, x | 4, x ^ 3, ~x, 2**x, x**3, (x + 4).bit_length())",
    "extremes": "print(min(x, 1), max(x, 1, y), abs(1 - x), min([x, 2], default=0), max((x, -2), key=abs))",
    "logic": "print(x and 5, x or 7, not x, 0 < x < 2, x != 0 and 6 // x > 3, x in (0, "
    "2), x not in range(1))",
    "conditional": "print(10 if x else 20, 'a' if x > 1 else 'b', (x, 1) if x else (2, 3))",
    "last": "last = -1\nfor i in range(x + 1):\n    print(last)\n    last = i\nprint(last, i)",
    "swap": "a, b = 1, x\nfor _ in range(40):\n    t = a\n    a = b\n    b = t + 1\nprint(a, b)",
    "steps": "for i in range(5, x, -2):\n    print(i)\nfor i in range(0, 5, x + 1):\n    print(i)",
    "returns": "print(sign(x - 1), first_multiple(x + 2, 4), first_multiple(x + 1, 11), factorial(4) + x)",
    "lists": "for n, (a, b) in enumerate(zip([1, x, 3], reversed((4, 5, x))), 1):\n    print(n, a * b)",
    "comprehensions": "print([i * x for i in range(3)], sum(i for i in range(x + 3) if i != 1))",
    "generator": "for i in evens(x + 3):\n    print(i)\n"
    "print(sum(evens(5 + x)), any(i > 2 for i in evens(x + 3)))",
    "product": "for i, j in itertools.product(range(x), (5, 6)):\n    print(i, j)",
    "break": "for i in range(9):\n    if i == x:\n        continue\n    if i > 2 * x + 1:\n"
    "        break\n    print(i)",
    "else": "for i in range(2):\n    if i == x:\n        break\nelse:\n    print('none')",
    "while": "n = x + 5\nwhile n > 0:\n    print(n)\n    n //= 2",
    "unpacking": "(a, b), *rest = (x, y), 2, x\nprint(a, b, rest, *rest, sep='|', end='.\\n')",
    "table": "print((4, 5, 6)[x], [7, 8][-1 - x % 2], SIZES['ab'[x % 2]], {0: 3, 1: 4, 2: 9}[x])",
    "update": "counts = [0, 0]\nfor i in range(50):\n    counts[(i + x) % 2] += i\nprint(counts)",
    "records": "p, s = Pair(x, 2), Span(x)\nif x:\n    p = Pair(5, x)\nprint(p.row, p.column, s.stop())",
    "closure": "n = 0\ndef bump(by=x):\n    nonlocal n\n    n += by\nfor _ in range(3):\n"
    "    bump()\nprint(n)",
    "functions": "f = (lambda n: n + 1) if x else functools.partial(max, 9)\nprint(f(x), (z := x * 2), z)",
    "match": "match x:\n    case 0 | 5:\n        print('none')\n    case n if n > 1:\n        print(n)",
    "with": "with bracket(x) as n:\n    print(n)\ntry:\n    print(1)\nfinally:\n    print(x)",
    "floats": "print(math.ceil((x + 3) / 2), int(x / 2), round(x * 1.5), x / 4 + 0.015625, "
    "f'{x:03d} of {x + 1}')",
    "dead_arm": "if SIZES['a'] > 3:\n    undefined(x)\nassert x < 3, 'x'\n"
    "print(isinstance(x, int), 100 * '%')",
    "guarded": "if x < 2:\n    print((1, 2)[x], 6 // (2 - x))",
}


def printed_by_python(text, capsys):
    plain_python.run(text, [np.zeros((64, 128))] * 2)
    return capsys.readouterr().out


def printed_by(target, text, folder):
    done = snippets.run(folder, text, "--target", target, "--stats", folder / "stats.json")
    assert done.status == 0, done.err
    return done.out


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_thread_means_what_python_means(name, tmp_path, capsys):
    text = snippets.source(top=TOP, reader=SNIPPETS[name])
    assert printed_by("interp", text, tmp_path) == printed_by_python(text, capsys)


@pytest.mark.parametrize("target", ["ttmetal", "ascendc"])
@pytest.mark.parametrize("thread", ["reader", "compute"])
def test_so_does_its_cpp(thread, target, tmp_path, capsys):
    indented = (lines.replace("\n", "\n    ") for lines in SNIPPETS.values())
    calls = "\n".join(f"def part():\n    {lines}\npart()" for lines in indented)
    text = snippets.source(top=TOP, **{thread: calls})
    assert printed_by(target, text, tmp_path) == printed_by_python(text, capsys)


def test_a_long_loop_is_not_unrolled(tmp_path):
    reader = "last = x\nfor i, j in enumerate(range(10**9, 0, -3)):\n    print(last)\n    last = min(i, j)"
    text = snippets.run(tmp_path, snippets.source(reader=reader), command="ttl-opt").out
    assert (text.count("scf.for"), text.count("ttl.printf")) == (1, 1)
