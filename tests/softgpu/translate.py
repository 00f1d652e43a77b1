"""Turn a PTX module into C++ that exports a `Kernel` (see `device.h`) for each entry."""

import re
from typing import NamedTuple

from tests.softgpu.instructions import translate_instruction
from tests.softgpu.operands import bits, c_name, c_type, elements, read, split

_IGNORED = re.compile(r"//.*|^\s*\.(version|target|address_size|file|loc)\b.*", re.MULTILINE)
_HEAD = re.compile(r"\s*([^{;=]*)([{;=])")
_BRACE = re.compile("[{}]")
_BRACE_LABEL_OR_STATEMENT = re.compile(r"[{}]|[$\w]+:(?!:)|[^{}\s][^;]*;")
_DECLARATION = re.compile(
    r"""(?:\.\w+\s+)*?
    \.(?P<space>reg|shared|local|param|global|const)\s+
    (?:\.align\s+(?P<align>\d+)\s+)?
    \.(?P<kind>\w+)\s+
    (?:\.ptr\s*(?:\.\w+\s+)?\.align\s+\d+\s+)?
    (?P<name>[^=\[]*?)(?:\[(?P<count>\d*)\])?\s*
    (?:=\s*(?P<values>.*))?$""",
    re.DOTALL | re.VERBOSE,
)
_MEETS_OTHERS = re.compile("soft_(yield|warp|barrier)")

# It follows the module's variables, `data`, whose addresses are the host's.
_PREAMBLE = """
static inline char* device_at(Thread* t, u64 address, u32 size) {
    return address - u64(&data) < sizeof data ? (char*)address : global_at(t, address, size);
}
static inline char* generic_at(Thread* t, u64 address, u32 size) {
    u64 in_shared = address - u64(t->shared);
    if (in_shared < t->shared_bytes) return shared_at(t, in_shared, size);
    bool is_local = address - u64(__builtin_frame_address(0)) + STACK_BYTES < 2 * STACK_BYTES;
    bool is_parameter = address - u64(t->params) < PARAMETER_BYTES;
    return is_local || is_parameter ? (char*)address : device_at(t, address, size);
}
static void v___assertfail(Thread* t, char*, char*, char*, char*, char*) {
    soft_fault(t, "assertion failed", 0);
}"""


class Variable(NamedTuple):
    space: str
    align: int
    kind: str
    name: str
    size: int  # in bytes; 0 for shared memory whose size the launch gives
    values: str | None


def normalized(ptx):
    """Drop what cannot change the translation, such as comments and the target's name."""
    return _IGNORED.sub("", ptx)


def translate(ptx):
    """Return the C++ for normalized PTX."""
    module, position = _Module(), 0
    while match := _HEAD.match(ptx, position):
        head, position = match[1], match.end()
        if not re.search(r"\.(entry|func)\b", head):
            position = ptx.index(";", position - 1) + 1
            module.declare(ptx[match.start() : position - 1], module.shared)
        elif match[2] == ";":
            module.add_function(head, None)
        else:
            start, position = position, _after_closing_brace(ptx, position)
            add = module.add_entry if ".entry" in head else module.add_function
            add(head, ptx[start : position - 1])
    data = f"static struct {{ {' '.join(module.data)} }} data;"
    return "\n".join(['#include "ptx.h"', data, _PREAMBLE, *module.code])


class _Module:
    def __init__(self):
        self.code, self.data, self.shared = [], [], []
        self.functions_meet = False

    def declare(self, text, shared):
        """Return the C++ that declares a local variable, or else note it for later."""
        variable = _parse_variable(text)
        name = c_name(variable.name)
        if variable.space == "reg":
            return _declare_registers(variable)
        if variable.space in ("local", "param"):
            return f"alignas({variable.align}) char {name}[{variable.size}];"
        if variable.space == "shared":
            shared.append(variable)
            return ""
        kind = variable.kind
        values = [read(each, kind) for each in elements(variable.values or "{}")]
        array = f"{c_type(kind)} {name}_[{variable.size * 8 // bits(kind)}]"
        self.data.append(f"alignas({variable.align}) {array} = {{{', '.join(values)}}};")
        self.code.append(f"#define {name} data.{name}_")
        return ""

    def add_function(self, head, text):
        name, parameters = _parse_head(head)
        listed = ["Thread* t", *(f"char* {c_name(each.name)}" for each in parameters)]
        body = ";" if text is None else f"{{\n{self._body(text, self.shared)}\n}}"
        self.functions_meet |= bool(_MEETS_OTHERS.search(body))
        self.code.append(f"static void {c_name(name)}({', '.join(listed)}){body}")

    def add_entry(self, head, text):
        name, parameters = _parse_head(head)
        shared = list(self.shared)
        body = self._body(text, shared)
        shared.sort(key=lambda variable: variable.size == 0)  # dynamic memory comes last
        offsets, _ = _lay_out(parameters)
        places, static_shared = _lay_out(shared)
        lines = [f"static void {c_name(name)}(Thread* t) {{"]
        for variable, offset in zip(parameters, offsets, strict=True):
            lines.append(f"char* {c_name(variable.name)} = t->params + {offset};")
        for variable, place in zip(shared, places, strict=True):
            lines.append(f"const u32 {c_name(variable.name)} = {place};")
        bound = re.search(r"\.maxntid (\d+)", head)
        members = [
            c_name(name),
            static_shared,
            bound[1] if bound else 1024,
            int(self.functions_meet or bool(_MEETS_OTHERS.search(body))),
            len(parameters),
            _braced(offsets),
            _braced(variable.size for variable in parameters),
        ]
        export = f'extern "C" const Kernel kernel_{name} = {_braced(members)};'
        self.code += [*lines, body, "}", export]

    def _body(self, text, shared):
        return "\n".join(
            self._line(token.rstrip(";"), shared)
            for token in _BRACE_LABEL_OR_STATEMENT.findall(text)
            if not token.startswith(".pragma")
        )

    def _line(self, token, shared):
        if token in ("{", "}"):
            return token
        if token.endswith(":"):
            return f"{c_name(token[:-1])}:;"
        try:
            return self.declare(token, shared) if token[0] == "." else translate_instruction(token)
        except Exception as error:
            raise NotImplementedError(f"The simulated device lacks `{token}`.") from error


def _after_closing_brace(text, position):
    depth = 1
    while depth:
        brace = _BRACE.search(text, position)
        depth += 1 if brace[0] == "{" else -1
        position = brace.end()
    return position


def _parse_variable(text):
    space, align, kind, name, count, values = _DECLARATION.match(text.strip()).groups()
    item_size = bits(kind) // 8
    n_items = 1 if count is None else int(count or 0)
    return Variable(space, int(align or item_size), kind, name, item_size * n_items, values)


def _parse_head(head):
    """Return a function's name, and its result and parameters."""
    name = re.search(r"\.(?:entry|func)\s*(?:\([^)]*\))?\s*([\w$]+)", head)[1]
    return name, [_parse_variable(each) for each in re.findall(r"\.param[^,)]*", head)]


def _declare_registers(variable):
    """`%r<3>` stands for %r0, %r1 and %r2."""
    stem, _, count = variable.name.rstrip(">").partition("<")
    names = [f"{stem}{k}" for k in range(int(count))] if count else split(variable.name)
    kind = "bool" if variable.kind == "pred" else f"u{bits(variable.kind)}"
    return f"{kind} {', '.join(map(c_name, names))};"


def _lay_out(variables):
    """Return the aligned offset of each variable, and the size of all."""
    offsets, end = [], 0
    for variable in variables:
        offsets.append(end + -end % variable.align)
        end = offsets[-1] + variable.size
    return offsets, end


def _braced(values):
    return f"{{{', '.join(map(str, values))}}}"
