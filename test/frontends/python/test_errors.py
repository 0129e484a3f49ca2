"""What cannot be compiled is an error at its own line of Python, which the cases mark with `# here`."""

import re

import pytest

from support import snippets

FILL = "a = ttl.block.fill(1.0, shape=(1, 2))\n"
READER = [
    ("ttl.copy(sourc[0, 0], given.reserve())  # here", "NameError: .*'sourc' .*did you mean 'source'"),
    (
        "ttl.copy(source[0, 0:2], given.reserve())  # here",
        "slice of source has 1x2 tiles, but the block has 1x1",
    ),
    ("ttl.copy(source[0, 0 : x + 1], given.reserve())  # here", r"1x\? tiles, .* on core \(1, 0\)"),
    ("ttl.copy(source[0], given.reserve())  # here", "source has 2 axes, and this slice has 1"),
    ("ttl.copy(source[0, 0:2:2], given.reserve())  # here", "cannot have a step"),
    ("ttl.copy(source[0, 0.5], given.reserve())  # here", "indexed by integers and slices, not by float"),
    ("ttl.copy(source[x, 0], given.reserve())  # here", r"out of bounds .*core \(2, 0\)"),
    ("ttl.copy(source, given.reserve())  # here", "takes a block and a slice .* not tensor and block"),
    ("ttl.copy(source[0, 0], made.wait())  # here", "only a block from reserve"),
    ("source.data  # here", "a tensor has no attribute 'data'"),
    ("made.wait() + 1  # here", "needs the compute thread, and reader only moves data"),
    ("made.wait()  # here", "deadlock on core .* of buffer made"),
    ("print(6 // (x - 1))  # here", r"ZeroDivisionError: .* on core \(1, 0\)"),
    ("print((1, 2)[x])  # here", r"IndexError: tuple index out of range, on core \(2, 0\)"),
    ("print(1 << x - 1)  # here", "negative shift count"),
    ("n = x + 2\nfor _ in range(99):\n    n *= n  # here\n    print(n)", "OverflowError: .* 62 bits"),
    ("assert x < 2, f'{x} is large'  # here", r"AssertionError: \.\.\. is large, on core \(2, 0\)"),
    ("if x:\n    raise ValueError('no')  # here", r"ValueError: no, on core \(1, 0\)"),
    ("if x:\n    n = 1\nprint(n)  # here", r"'n' is read before it is assigned, on core \(0, 0\)"),
    ("range(0, 3, x)  # here", "arg 3 must not be zero"),
    ("range(3, x + 5)[2]  # here", "range object index out of range"),
    ("for _ in zip(range(x), range(2), strict=True):  # here\n    pass", "differ in length"),
    ("print(min(range(x)))  # here", r"min\(\) of an empty sequence"),
    ("a, b = 1, 2, x  # here", "3 values are unpacked into 2 targets"),
    ("max(1, key=abs, **{'key': abs})  # here", "keyword 'key' is given twice"),
    ("(lambda a: a)(1, 2)  # here", "takes 1 positional argument but 2 were given"),
    ("n = x\nwhile n != 7:  # here\n    n = (n + 1) % 9", "not known to end"),
    ("def f(n):\n    return f(n + 1)  # here\nf(0)", "recursion is too deep: .* 64"),
    ("for i in [0] * 10**6:\n    print(x)  # here", "unrolls too far"),
    ("eval('lambda: 1', {'__name__': 'mine'})()  # here", "source of <lambda> cannot be found"),
    ("import random\nrandom.random()  # here", "would run once, at compile time"),
    ("global math\nmath = 1  # here", "cannot assign to 'math', which belongs to the host"),
    ("HOST.append(1)  # here", "changes an object that the thread has not made"),
    ("a, b = [1], [2]\nc = a if x else b\na[0] = 5  # here", "is another one on other paths"),
    ("a, b = [1], [2]\nc = a if x else b\nprint(c is a)  # here", "whether these are one object"),
    ("a = []\nif x:  # here\n    a.append(1)\nprint(a)", "size of this list would depend on the path"),
    ("print([i for i in (0, 1) if i != x])  # here", "size of this list would depend on the path"),
    ("items = iter((1, 2))\nif x:\n    next(items)  # here", "iterator comes from outside"),
    ("g = (i for i in range(3))\nsum(g)\nnext(g)  # here", "has taken from this iterator already"),
    ("for i in range(x + 9999):\n    print(str(i))  # here", "known at compile time"),
    ("try:  # here\n    pass\nexcept ValueError:\n    pass", "try with except is not supported"),
    ("class A:  # here\n    pass", "class is not supported"),
    ("match x:\n    case int():  # here\n        pass", "pattern is not supported"),
    ("ttl.make_dataflow_buffer_like(out, (1, 1))  # here", "belongs in the operation's body"),
    ("ttl.math.expp  # here", "ttl.math has no 'expp'; did you mean 'exp'"),
    ("ttl.node(dims=0)  # here", "dims is 0"),
    (
        "b = None\nif x:  # here\n    b = given.reserve()\nif x:\n    ttl.copy(source[0, 0], b)",
        "only some paths",
    ),
    ("def g():\n    yield made.wait()\nnext(g())  # here", "must go straight to a loop"),
]
COMPUTE = [
    ("ttl.copy(source[0, 0], made.reserve())  # here", "needs a data-movement thread"),
    (FILL + "a.store(a)  # here", "only a block from reserve"),
    (FILL + "a.pop()  # here", r"pop\(\) needs a block that comes from wait"),
    (FILL + "made.reserve().store(a)  # here", r"has the shape \(1, 2\), but the block has \(1, 1\)"),
    ("made.reserve().store(1.0)  # here", r"store\(\) takes a block, not float"),
    (FILL + "a + ttl.block.fill(1, shape=(1, 1))  # here", "nothing broadcasts by itself"),
    (FILL + "a + 'one'  # here", "needs a block or a number, not str"),
    ("ttl.math.exp(2.0)  # here", "needs a block, not float"),
    (FILL + "a @ a  # here", r"\(1, 2\) cannot be multiplied by one of \(1, 2\)"),
    (FILL + "ttl.block.squeeze(a, [0]) @ a  # here", "two axes or more"),
    (FILL + "a > a  # here", "with ttl.math.lt"),
    (FILL + "a[0, 0]  # here", "cannot be indexed"),
    (FILL + "str(a)  # here", "a block has no text"),
    (FILL + "ttl.math.reduce_sum(a, dims=[2])  # here", "must list axes of a block that has 2"),
    (FILL + "ttl.math.reduce_sum(a, dims=[1], shape=(1, 2))  # here", r"gives \(1, 1\)"),
    (FILL + "ttl.block.broadcast(a, dims=[1], shape=(1, 4))  # here", "does not become"),
    (FILL + "ttl.block.squeeze(a, dims=[1])  # here", "cannot be squeezed"),
    (FILL + "ttl.math.typecast(a, 'int64')  # here", "int64, which is not supported"),
    ("ttl.block.transpose(ttl.block.fill(1, shape=(2, 1, 1)))  # here", "needs one matrix"),
    ("ttl.block.fill(1, shape=(0, 1))  # here", "each size must be at least 1"),
    ("o = made.reserve()\nttl.print_block(o)  # here", "ttl has no 'print_block'"),
]
BODY = [
    ("ttl.make_dataflow_buffer_like(out, (1, 1), block_count=0)  # here", "block_count is 0"),
    ("ttl.make_dataflow_buffer_like(3, (1, 1))  # here", "made like a tensor, not like int"),
    ("given.wait()  # here", "works only inside a thread"),
    ("@ttl.compute()  # here\ndef steps():\n    yield", "must be a plain function"),
    ("1 / 0  # here", "ZeroDivisionError"),
    ("if True  # here", "SyntaxError"),
]
CASES = [
    (part, *row) for part, rows in (("reader", READER), ("compute", COMPUTE), ("body", BODY)) for row in rows
]


def check(folder, text, message, **options):
    done = snippets.run(
        folder, text, "--target=ttmetal", "-o", folder / "out", command="ttl-compile", **options
    )
    line = text[: text.index("# here")].count("\n") + 1
    assert done.status == 1
    assert re.match(rf".*kernel.py:{line}:\d+: error: .*{message}.*\n.*# here\n *\^\n", done.err), done.err
    return done.err


@pytest.mark.parametrize(("part", "lines", "message"), CASES, ids=[message[:40] for *_, message in CASES])
def test_a_mistake_is_refused_at_its_line(part, lines, message, tmp_path, monkeypatch):
    for module in ("building", "loops"):
        monkeypatch.setattr(f"ttl_compiler.frontends.python.{module}.MAX_THREAD_STEPS", 3000)
    check(tmp_path, snippets.source(top="HOST = []", **{part: lines}), message)


@pytest.mark.parametrize(
    ("decorator", "body", "tensors", "message"),
    [
        ("grid=(0, 1)", "pass", ["32x32xf32"], r"the grid is \(0, 1\)"),
        ("grid='auto'", "pass", ["32x32xf32"], "defines no thread"),
        ("options='--ttl-fast'", "pass", ["32x32xf32"], "tt-lang has no option '--ttl-fast'"),
        ("num_outs=2", "pass", ["32x32xf32"], "num_outs must be 1"),
        ("", "pass", [], r"kernel\(x\) needs a flag such as --tensor"),
        ("", "pass", ["?x32xf32"], "fixed shapes"),
    ],
)
def test_a_mistake_in_the_declaration(decorator, body, tensors, message, tmp_path):
    text = f"import ttl\n@ttl.operation({decorator})  # here\ndef kernel(x):\n    {body}\n"
    check(tmp_path, text, message, tensors=tensors)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        (["32x32xbf16", "32x32xf32"], "cannot convert between f32 and bf16"),
        (["32x32xf32", "0x32xf32"], "is empty"),
    ],
)
def test_a_tensor_that_cannot_be_copied(tensors, message, tmp_path):
    check(
        tmp_path,
        snippets.source(reader="ttl.copy(out[0, 0], given.reserve())  # here"),
        message,
        tensors=tensors,
    )


def test_a_second_compute_thread(tmp_path):
    text = snippets.source() + "    ttl.compute()(lambda: None)  # here\n"
    check(tmp_path, text, "only one compute thread")


def test_an_error_gives_the_chain_of_calls_through_modules(tmp_path):
    (tmp_path / "my_helpers.py").write_text("def take(buffer):\n    return buffer.wait()\n")
    top = "import my_helpers\ndef outer(buffer):\n    return my_helpers.take(buffer)"
    done = snippets.run(tmp_path, snippets.source(top=top, writer="outer(made)"))
    places = re.findall(r"(\w+\.py:\d+:\d+): (error|note: called from here)", done.err)
    assert [place for place, _ in places[:2]] == ["my_helpers.py:2:12", "kernel.py:5:12"]
    assert "outer(made)" in done.err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("n = 1", [], "defines no @ttl.operation"),
        ("n = 1", ["--kernel=n"], "'n' is not an operation"),
        (snippets.source(), ["--kernel=kernal"], "no operation 'kernal'; did you mean 'kernel'"),
        (snippets.source() + "other = ttl.operation()(print)", [], "choose .* --kernel: kernel, other"),
        ("import ttl.dialects", [], "stand-in has no module 'ttl.dialects'"),
        ("import ttl\nttl.node()", [], "only while the body of a @ttl.operation runs"),
    ],
    ids=range(6),
)
def test_the_operation_must_be_found(text, options, message, tmp_path):
    done = snippets.run(tmp_path, text, *options)
    assert re.search(rf"kernel.py:\d+:\d+: error: .*{message}", done.err)
