# ttl-run --device sets FOLDER beforehand, to use this launcher on any folder.
FOLDER = globals().get("FOLDER") or Path(__file__).resolve().parent
PROGRAM = json.loads((FOLDER / "program.json").read_text())
TENSORS = PROGRAM["tensors"]
IS_PROGRAM = "launches" in PROGRAM
ARRAYS = $arrays
STORED_AS = $stored_as
MAX_I64 = $most


def name_of(index):
    names = PROGRAM.get("parameters", ())
    return names[index] if index < len(names) else f"arg{index}"


def stored(spec):
    """The type that the device holds it in."""
    return STORED_AS.get(spec["dtype"], spec["dtype"]) if IS_PROGRAM else spec["dtype"]


def is_scalar(spec):
    """Whether it is passed as a number. A tensor program has tensors of no axes instead."""
    return not spec["shape"] and not IS_PROGRAM


def sizes_of(spec):
    """Each as (variable, factor, offset). An elementwise function has a variable for each axis."""
    lines = iter(spec.get("open", ()))
    for axis, size in enumerate(spec["shape"]):
        yield (None, 0, size) if size is not None else (0, *next(lines)) if IS_PROGRAM else (axis, 1, 0)


def open_sizes(shapes):
    """The variables' values, from the shapes of tensors by index. Raises ValueError unless they all fit."""
    values, origins, limits = {}, {}, PROGRAM.get("open_size", {})
    reason = f": {limits['reason']}" if limits.get("reason") else ""
    for index, shape in shapes.items():
        wanted, has = TENSORS[index]["shape"], f"{name_of(index)} has the shape {list(shape)}"
        if len(shape) != len(wanted) or any(n not in (None, size) for n, size in zip(wanted, shape)):
            raise ValueError(f"{has}, but must have {str(wanted).replace('None', '?')}")
        for axis, (size, (variable, factor, offset)) in enumerate(zip(shape, sizes_of(TENSORS[index]))):
            if not factor:
                continue
            value, rest = divmod(size - offset, factor)
            if rest or value < 0:
                some = ", ".join(str(offset + n * factor) for n in range(3))
                raise ValueError(f"{has}, but axis {axis} must be one of {some}, ...{reason}")
            if value > limits.get("most", value):
                raise ValueError(f"{has}, but axis {axis} may be at most {factor * limits['most'] + offset}{reason}")
            origin = origins.setdefault(variable, has)
            if values.setdefault(variable, value) != value:
                raise ValueError(f"{has}, but axis {axis} must be {factor * values[variable] + offset}, as {origin}")
    fixed = {} if IS_PROGRAM else {axis: n for spec in TENSORS for axis, n in enumerate(spec["shape"]) if n}
    for axis in values.keys() & fixed.keys():
        if values[axis] != fixed[axis]:
            raise ValueError(f"{origins[axis]}, but axis {axis} must be {fixed[axis]}")
    return fixed | values


def shape_of(spec, values):
    if any(factor and variable not in values for variable, factor, _ in sizes_of(spec)):
        raise ValueError("no tensor that is given has the open size")
    return [factor * values.get(variable, 0) + offset for variable, factor, offset in sizes_of(spec)]


def as_stored(index, array):
    """In the NumPy type that holds what the device does."""
    spec, array = TENSORS[index], np.asarray(array)
    if (spec["dtype"], spec.get("access")) == ("i64", "read") and ((array < -MAX_I64) | (array > MAX_I64)).any():
        raise ValueError(f"{name_of(index)} has values beyond {MAX_I64} in magnitude, the limit for i64 on a chip")
    return np.array(array, ARRAYS[stored(spec)], order="C")


def decoded(data, spec):
    """The elements in the bytes that a device holds. bf16 comes as float32."""
    if spec["dtype"] == "bf16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, ARRAYS[stored(spec)])


def constant(spec):
    return decoded(bytes.fromhex((FOLDER / spec["file"]).read_text()), spec).reshape(spec["shape"])


def read_inputs(path):
    """Every argument as an array. A tensor that is only written may be missing, and starts at zero."""
    keys = {key: index for index in range(len(TENSORS)) for key in (name_of(index), f"arg{index}")}
    with np.load(path) as saved:
        given = {keys[key]: array for key, array in saved.items() if key in keys}
    for index, spec in enumerate(TENSORS):
        if index not in given and spec.get("access") in ("read", "readwrite"):
            raise ValueError(f"{path} has no {name_of(index)}")
    values = open_sizes({index: given[index].shape for index in sorted(given)})
    return [given[n] if n in given else np.zeros(shape_of(spec, values)) for n, spec in enumerate(TENSORS)]


def command(run, inputs, outputs):
    try:
        written = run(read_inputs(inputs))
    except (ValueError, OSError) as problem:
        sys.exit(f"error: {problem}")
    np.savez(outputs, **{f"arg{index}": array for index, array in written.items()})
