"""C++ expressions for the PTX instructions that compute one value. `ptx.h` has their helpers."""

from tests.softgpu.operands import bits, c_type, is_float, read

OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
}
EXTREMES = {"min": "lesser", "max": "greater"}

_RELATIONS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED_RELATIONS = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_BUILTINS = {
    "abs": "fabs",
    "cos": "cos",
    "ex2": "exp2",
    "fma": "fma",
    "lg2": "log2",
    "mad": "fma",
    "sin": "sin",
    "sqrt": "sqrt",
    "tanh": "tanh",
}
_TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def comparison(relation, a, b):
    """A relation whose name ends in "u" also holds if either side is NaN, and others then fail."""
    ordered = _RELATIONS | _UNSIGNED_RELATIONS
    has_nan = f"({a} != {a} || {b} != {b})"
    match relation:
        case "ne":
            return f"!{has_nan} && {a} != {b}"
        case "neu":
            return f"{a} != {b}"
        case "nan":
            return has_nan
        case "num":
            return f"!{has_nan}"
    if relation in ordered:
        return f"{a} {ordered[relation]} {b}"
    return f"{has_nan} || {a} {_RELATIONS[relation.removesuffix('u')]} {b}"


def conversion(modifiers, target, source, value):
    """A float that no integer of the target's type can hold saturates."""
    for mode in modifiers & _TO_WHOLE.keys():
        value = f"__builtin_{_TO_WHOLE[mode]}({value})"
    if is_float(target) or not (is_float(source) or "sat" in modifiers):
        return f"{target}({value})"
    top_bit = 1 << (bits(target) - 1)
    low, high = (0, 2 * top_bit - 1) if target[0] == "u" else (-top_bit, top_bit - 1)
    of_nan = top_bit if source == "f64" or bits(target) == 64 else 0
    saturated = f"saturated<{target}>({value}, {low}ull, {high}ull)"
    return f"{value} != {value} ? {target}({of_nan}ull) : {saturated}"


def float_value(name, modifiers, kind, values):
    suffix = "" if kind == "f64" else "f"
    a = values[0]
    if name in OPERATORS:
        return f"{kind}({a} {OPERATORS[name]} {values[1]})"
    if name in _BUILTINS:
        return f"{kind}(__builtin_{_BUILTINS[name]}{suffix}({', '.join(values)}))"
    match name:
        case "neg":
            return f"-{a}"
        case "copysign":
            return f"__builtin_copysign{suffix}({values[1]}, {a})"
        case "rcp" | "rsqrt":
            value = f"1 / {a}" if name == "rcp" else f"1 / __builtin_sqrt{suffix}({a})"
            if kind == "f64" and {"approx", "ftz"} <= modifiers:  # this fills only the upper word
                return f"as_f64(raw({value}) >> 32 << 32)"
            return value
    raise NotImplementedError(name)


def integer_value(name, modifiers, kind, operands):
    values = [read(operand, kind) for operand in operands]
    a, c = values[0], c_type(kind)
    match name:
        case "mul" | "mad":
            return _product(modifiers, kind, operands)
        case "div" | "rem":  # division by zero gives rubbish, and no fault
            return f"{c}({values[1]} ? {a} {OPERATORS[name]} {values[1]} : -1)"
        case "not":
            return f"!{a}" if kind == "pred" else f"{c}(~{a})"
        case "neg":
            return f"{c}(-{a})"
        case "abs":
            return f"{c}({a} < 0 ? -{a} : {a})"
        case "prmt":
            return f"permute({', '.join(values)})"
        case "lop3":
            return f"look_up({', '.join(values)})"
    if name in OPERATORS:
        return f"{c}({a} {OPERATORS[name]} {values[1]})"
    return _bit_value(name, modifiers, kind, operands)


def _product(modifiers, kind, operands):
    """The low half of a product, its high half or all of it, plus any third operand."""
    n = bits(kind)
    result = f"{kind[0]}{2 * n}" if "wide" in modifiers else kind
    wide = "(unsigned __int128)" if n == 64 and "hi" in modifiers else "u64"
    product = " * ".join(f"{wide}({read(factor, kind)})" for factor in operands[:2])
    if "hi" in modifiers:
        product += f" >> {n}"
    terms = [f"u64({product})", *(read(term, result) for term in operands[2:])]
    return f"{result}({' + '.join(terms)})"


def _bit_value(name, modifiers, kind, operands):
    """Shifts, fields and counts of bits. Their positions and lengths are u32 for every kind."""
    values = [read(operand, kind) for operand in operands]
    counts = [read(operand, "u32") for operand in operands]
    a, c, n = values[0], c_type(kind), bits(kind)
    highest = f"(63 - __builtin_clzll({a}))"
    match name:
        case "shl":
            return f"{c}({counts[1]} < {n} ? u64({a}) << {counts[1]} : 0)"
        case "shr":
            fill = f"{a} >> {n - 1}" if kind[0] == "s" else "0"
            return f"{c}({counts[1]} < {n} ? {a} >> {counts[1]} : {fill})"
        case "shf":
            count = f"({counts[2]} & 31)" if "wrap" in modifiers else f"lesser({counts[2]}, 32u)"
            shift = f"<< {count} >> 32" if "l" in modifiers else f">> {count}"
            return f"u32((u64({values[1]}) << 32 | {a}) {shift})"
        case "popc":
            return f"__builtin_popcountll({a})"
        case "clz":
            return f"{a} ? {n - 1} - {highest} : {n}"
        case "brev":
            return f"reverse_bits({a}, {n})"
        case "bfind" if kind[0] == "u":
            position = f"{n - 1} - {highest}" if "shiftamt" in modifiers else highest
            return f"u32({a} ? {position} : -1)"
        case "bfe":
            return f"extract_field({a}, {counts[1]}, {counts[2]})"
        case "bfi":
            return f"insert_field({a}, {values[1]}, {counts[2]}, {counts[3]})"
    raise NotImplementedError(name)
