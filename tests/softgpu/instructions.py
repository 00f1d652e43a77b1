"""Turn one PTX instruction into C++ statements, in which `t` is the thread.

An instruction that is not known here raises. Add it from the manual of the PTX ISA.
"""

import re
from typing import NamedTuple

from tests.softgpu import arithmetic
from tests.softgpu.arithmetic import EXTREMES, OPERATORS
from tests.softgpu.operands import bits, c_name, c_type, elements, is_float, read, split, write

_KIND = re.compile(r"[busf](8|16|32|64)$|pred$")
# To ignore one of these would give a wrong result without an error.
_UNKNOWN_MODIFIERS = {"cc", "f16x2", "bf16", "tf32", "NaN", "async", "satfinite"}
_ORDERED_ACCESS = {"volatile", "relaxed", "acquire", "release"}
_ROUNDING_MODES = {"rm": 1, "rp": 2, "rz": 3}
_FLOAT_TESTS = {"finite": "isfinite", "infinite": "isinf", "notanumber": "isnan"}


class Instruction(NamedTuple):
    """`cvt.rn.f32.s32 d, a` has the words rn, f32 and s32, of which the last two are kinds."""

    name: str
    words: list[str]
    operands: list[str]

    @property
    def kinds(self):
        return [word for word in self.words if _KIND.match(word)]

    @property
    def modifiers(self):
        return {word.split("::")[0] for word in self.words}

    def one_of(self, choices):
        (chosen,) = self.modifiers.intersection(choices)
        return chosen

    def flushed(self, value, kind):
        return f"flush({value})" if kind == "f32" and "ftz" in self.words else value

    def sources(self):
        """Return the values of all operands but the first, read as the last kind."""
        kind = self.kinds[-1]
        return [self.flushed(read(operand, kind), kind) for operand in self.operands[1:]]


def translate_instruction(text):
    guard, opcode, operands = re.match(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", text, re.DOTALL).groups()
    name, *words = opcode.split(".")
    op = Instruction(name, words, split(operands))
    if unknown := op.modifiers & _UNKNOWN_MODIFIERS:
        raise NotImplementedError(unknown)
    block = f"{{ {_statements(op)} }}"
    return f"if ({read(guard, 'pred')}) {block}" if guard else block


def _statements(op):
    match op.name:
        case "bra":
            return f"goto {c_name(op.operands[0])};"
        case "ret" | "exit":
            return "return;"
        case "trap":
            return 'soft_fault(t, "trap", 0);'
        case "membar" | "fence":  # every write is seen at once
            return ""
        case "call":
            return _call(op)
        case "ld" | "st":
            return _access(op)
        case "atom" | "red":
            return _atomic(op)
        case "bar" | "barrier":
            return _barrier(op)
        case "shfl":
            return _shuffle(op)
        case "vote":
            return _vote(op)
        case "redux":
            return _reduction(op)
        case "mma":
            return _matrix_product(op)
        case "mov":
            return _move(op)
        case "setp":
            return _set_predicates(op)
    return write(op.operands[0], _value(op))


def _call(op):
    """Results and arguments, which stand in brackets, are all passed by address."""
    (function,) = [each for each in op.operands if each[0] != "("]
    passed = [name for each in op.operands if each != function for name in elements(each)]
    return f"{c_name(function)}({', '.join(['t', *map(c_name, passed)])});"


def _point_to(op, operand, size):
    """Return a statement that checks an address, and points `p` at its bytes."""
    base, _, offset = operand[1:-1].replace(" ", "").partition("+")
    address = f"{read(base, 'u64')} + ({offset or 0})"
    if {"param", "local", "const"} & op.modifiers:
        return f"char* p = (char*)({address});"
    if "shared" in op.modifiers:
        return f"char* p = shared_at(t, {address}, {size});"
    if "global" in op.modifiers:
        return f"char* p = device_at(t, {address}, {size});"
    return f"char* p = generic_at(t, {address}, {size});"


def _access(op):
    kind = op.kinds[0]
    size = bits(kind) // 8
    vector, address = op.operands if op.name == "ld" else reversed(op.operands)
    registers = elements(vector)
    lines = ["soft_yield(t);"] if op.modifiers & _ORDERED_ACCESS else []
    lines.append(_point_to(op, address, size * len(registers)))
    for k, register in enumerate(registers):
        if op.name == "ld":
            lines.append(write(register, f"load<{c_type(kind)}>(p + {k * size})"))
        else:
            lines.append(f"store(p + {k * size}, {read(register, kind)});")
    return " ".join(lines)


def _atomic(op):
    """Other threads may get a turn before it, and none within it."""
    kind = op.kinds[0]
    result, address, *values = op.operands if op.name == "atom" else ["_", *op.operands]
    b, c = read(values[0], kind), c_type(kind)
    updates = {
        "exch": b,
        "cas": f"old == {b} ? {read(values[-1], kind)} : old",
        "inc": f"old >= {b} ? 0 : old + 1",
        **{name: f"{function}(old, {b})" for name, function in EXTREMES.items()},
        **{name: f"old {sign} {b}" for name, sign in OPERATORS.items()},
    }
    return (
        f"soft_yield(t); {_point_to(op, address, bits(kind) // 8)} {c} old = load<{c}>(p); "
        f"store(p, {c}({updates[op.one_of(updates)]})); {write(result, 'old')}"
    )


def _meet(step, mask, operands, n_results):
    """Wait for the lanes in `mask`, and let `step` fill `out` from everybody's operands."""
    words = ", ".join(read(operand, "u32") for operand in operands)
    return (
        f"u32 in[] = {{{words}}}, out[{n_results}]; t->in = in; t->out = out; "
        f"soft_warp(t, {read(mask, 'u32')}, {step});"
    )


def _take_results(registers):
    return "".join(write(register, f"out[{k}]") for k, register in enumerate(registers))


def _barrier(op):
    if "warp" in op.modifiers:
        return _meet("ballot", op.operands[0], ["0"], 2)
    if "red" in op.modifiers:
        result, vote = op.operands[0], read(op.operands[-1], "pred")
        if "and" in op.modifiers:
            return write(result, f"!soft_barrier(t, !{vote})")
        return write(result, f"soft_barrier(t, {vote})")
    if op.operands != ["0"]:
        raise NotImplementedError("named barriers")
    return "soft_barrier(t, false);"


def _shuffle(op):
    results, *operands, mask = op.operands
    step = f"shuffle<shfl_{op.one_of(['up', 'down', 'bfly', 'idx'])}>"
    return _meet(step, mask, operands, 2) + _take_results(results.split("|"))


def _vote(op):
    result, vote, mask = op.operands
    outcomes = {
        "ballot": "out[0]",
        "any": "out[0] != 0",
        "all": "out[0] == out[1]",
        "uni": "!out[0] || out[0] == out[1]",
    }
    return _meet("ballot", mask, [vote], 2) + write(result, outcomes[op.one_of(outcomes)])


def _reduction(op):
    result, value, mask = op.operands
    c, how = c_type(op.kinds[0]), op.one_of(OPERATORS | EXTREMES)
    if how in EXTREMES:
        step = f"{EXTREMES[how]}(total, {c}(out[j]))"
    else:
        step = f"total {OPERATORS[how]} {c}(out[j])"
    loop = f"for (u32 j = 0; j < 32; ++j) if (j != t->laneid && out[32] >> j & 1) total = {step};"
    gathered = _meet("gather", mask, [value], 33)
    return f"{gathered} {c} total = in[0]; {loop} {write(result, 'total')}"


def _matrix_product(op):
    m, k = re.search(r"m(\d+)n8k(\d+)", ".".join(op.words)).groups()
    sums, a, b, _ = op.kinds
    if sums not in ("f32", "s32") or not {"row", "col"} <= op.modifiers:
        raise NotImplementedError("this form of mma")
    operands = [register for vector in op.operands[1:] for register in elements(vector)]
    step = f"mma<{a}, {b}, {sums}, {m}, {k}>"
    return _meet(step, "-1", operands, 4) + _take_results(elements(op.operands[0]))


def _move(op):
    """A vector on either side holds the parts of the other side, lowest first."""
    (kind,), (target, source) = op.kinds, op.operands
    if target[0] == "{":
        registers = elements(target)
        n = bits(kind) // len(registers)
        parts = (write(each, f"u{n}(all >> {k * n})") for k, each in enumerate(registers))
        return f"u64 all = {read(source, kind)}; {' '.join(parts)}"
    if source[0] == "{":
        registers = elements(source)
        n = bits(kind) // len(registers)
        parts = (f"u64({read(each, f'u{n}')}) << {k * n}" for k, each in enumerate(registers))
        return write(target, " | ".join(parts))
    return write(target, read(source, kind))


def _set_predicates(op):
    """A second target gets the opposite, and a third source is joined to both."""
    a, b, *_ = op.sources()
    joined = ""
    if len(op.operands) == 4:
        joined = f" {OPERATORS[op.one_of(['and', 'or', 'xor'])]} {read(op.operands[3], 'pred')}"
    targets = zip(op.operands[0].split("|"), ("holds", "!holds"), strict=False)
    writes = "".join(write(target, value + joined) for target, value in targets)
    return f"bool holds = {arithmetic.comparison(op.words[0], a, b)}; {writes}"


def _value(op):
    values = op.sources()
    match op.name:
        case "cvta" if "shared" in op.modifiers:
            return f"{values[0]} {'-' if 'to' in op.modifiers else '+'} u64(t->shared)"
        case "cvta":  # all other spaces have generic addresses
            return values[0]
        case "selp":
            return f"{read(op.operands[3], 'pred')} ? {values[0]} : {values[1]}"
        case "testp":
            return f"!!__builtin_{_FLOAT_TESTS[op.words[0]]}({values[0]})"
        case "dp4a":
            a, b = (f"{kind[0]}8" for kind in op.kinds)
            return f"u32({values[2]} + dot4<{a}, {b}>({values[0]}, {values[1]}))"
    return _rounded_value(op, values)


def _rounded_value(op, values):
    kind = op.kinds[0]
    if op.name == "cvt":
        value = arithmetic.conversion(op.modifiers, kind, op.kinds[1], values[0])
    elif op.name in EXTREMES:
        value = f"{EXTREMES[op.name]}({values[0]}, {values[1]})"
    elif is_float(kind):
        value = arithmetic.float_value(op.name, op.modifiers, kind, values)
    else:
        value = arithmetic.integer_value(op.name, op.modifiers, kind, op.operands[1:])
    for mode in op.modifiers & _ROUNDING_MODES.keys():
        value = f"rounded({_ROUNDING_MODES[mode]}, [&] {{ return {value}; }})"
    if "sat" in op.modifiers and is_float(kind):
        value = f"lesser({kind}(1), greater({kind}(0), {value}))"
    return op.flushed(value, kind)
