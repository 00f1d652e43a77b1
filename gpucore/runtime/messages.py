"""Sentences that know which parameters they name, so that each interface can spell them its way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Parameter:
    """A parameter's name, alone or with a value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        text = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.name}={text}"


@dataclass(frozen=True)
class Wording:
    """A phrase that differs between a Python program and the command line."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


class Message(str):
    """Its parts end to end, worded for Python. It can be the text of any error or warning.

    A part is text, a `Parameter`, a `Wording`, another message, or an exception that holds one.
    """

    parts: list[object]

    def __new__(cls, *parts: object) -> Self:
        flat: list[object] = []
        for part in parts:
            if isinstance(part, BaseException) and part.args and isinstance(part.args[0], Message):
                part = part.args[0]
            flat += part.parts if isinstance(part, Message) else [part]
        message = super().__new__(cls, "".join(map(str, flat)))
        message.parts = [p if isinstance(p, Parameter | Wording) else str(p) for p in flat]
        return message

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(p.name for p in self.parts if isinstance(p, Parameter)))

    def for_command(self, flag: Callable[[Parameter], str]) -> str:
        """Word it for the command line, where `flag` spells each parameter."""
        parts = (part.command if isinstance(part, Wording) else part for part in self.parts)
        return "".join(flag(part) if isinstance(part, Parameter) else str(part) for part in parts)
