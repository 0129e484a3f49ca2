from collections.abc import Iterable

from ttl_compiler.passes.manager import suggestion


def lacking(module: str, name: str, known: Iterable[str]) -> AttributeError:
    """The error for a name that our stand-in for `module` does not have."""
    public = (other for other in known if not other.startswith("_"))
    return AttributeError(f"ttl-compiler's {module} has no '{name}'{suggestion(name, public)}")
