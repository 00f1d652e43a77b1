"""PTX's types and operands, as C++ expressions. A `kind` is a PTX type, such as "f32"."""

import re

_SPECIAL_REGISTER = re.compile(r"%(n?tid|n?ctaid)\.[xyz]$|%laneid$")
_FLOAT_LITERAL = re.compile(r"0[fdFD][0-9A-Fa-f]{8}")


def bits(kind):
    return 8 if kind == "pred" else int(kind[1:])


def is_float(kind):
    return kind[0] == "f"


def c_type(kind):
    return "bool" if kind == "pred" else kind.replace("b", "u")


def c_name(name):
    return "v_" + re.sub(r"\W", "_", name)


def split(operands):
    """Split at the commas that are outside braces and brackets."""
    return [part.strip() for part in re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*", operands)]


def elements(operand):
    """Return the elements of a vector, or a scalar alone."""
    return split(operand[1:-1]) if operand[0] in "{(" else [operand]


def read(operand, kind):
    """Return the expression for an operand's value."""
    if operand.startswith("!"):
        return f"!{read(operand[1:], kind)}"
    if _SPECIAL_REGISTER.match(operand):
        word = "t->" + operand[1:]
    elif operand == "WARP_SZ":
        word = "32"
    elif _FLOAT_LITERAL.match(operand):
        digits = operand[2:]
        word = f"0x{digits}ull"
        if is_float(kind):
            return f"{kind}(as_f{4 * len(digits)}({word}))"
    elif re.match(r"-?\d", operand):
        word = operand.rstrip("U") + "ull"
    else:
        word = c_name(operand)
    return f"as_{kind}({word})" if is_float(kind) else f"{c_type(kind)}({word})"


def write(register, value):
    """Return the statement that stores a value's bits in a register, unless that is the sink."""
    return "" if register == "_" else f"{c_name(register)} = raw({value});"
