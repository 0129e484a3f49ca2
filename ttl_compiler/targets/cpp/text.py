"""Identifiers, strings and comments that stay what they are, whatever the input called things."""

import re
from collections.abc import Generator, Iterable
from contextlib import contextmanager

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
    const_cast consteval constexpr constinit continue co_await co_return co_yield decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
    volatile while xor xor_eq
"""
_MACROS = "assert errno i386 linux offsetof stderr stdin stdout unix"
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} main std".split())
_LONGEST = 40


def identifier(text: str, fallback: str = "value") -> str:
    """`text` as a lower-case identifier that is no keyword, macro or type name."""
    name = "_".join(re.findall("[a-z0-9]+", text.lower()[:_LONGEST])) or fallback
    if name[0].isdigit():
        name = f"{fallback}_{name}"
    return f"{name}_{fallback}" if name in _RESERVED or name.endswith("_t") else name


def string_literal(text: str) -> str:
    """`text` as a C++ string."""
    plain = re.compile(r'[^"\\?]')
    characters = (
        chr(byte) if 32 <= byte < 127 and plain.match(chr(byte)) else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(characters)}"'


def comment(text: str) -> str:
    """`text` as a comment that cannot reach the next line."""
    return "// " + re.sub(r"[^ -~]|\\|\?(?=\?)", "_", text)


class Names:
    """Hands out identifiers that shadow no other one in scope."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._scopes: list[list[tuple[str, str, int]]] = [[]]
        self._counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def fresh(self, hint: str) -> str:
        """`hint` made safe, with a number if it is taken."""
        stem = identifier(hint)
        count = before = self._counts.get(stem, 1)
        while (name := stem if count == 1 else f"{stem}_{count}") in self._taken:
            count += 1
        self._counts[stem] = count
        self._taken.add(name)
        self._scopes[-1].append((name, stem, before))
        return name

    @contextmanager
    def scope(self) -> Generator[None]:
        """Names made inside the `with` block are free again after it."""
        self._scopes.append([])
        yield
        for name, stem, count in reversed(self._scopes.pop()):
            self._taken.remove(name)
            self._counts[stem] = count
