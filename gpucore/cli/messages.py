"""Word the library's errors and warnings for the command line."""

import argparse
from functools import partial

from gpucore.plot.names import printable
from gpucore.runtime.messages import Message, Parameter


def reword(problem: object, command: argparse.ArgumentParser) -> str:
    """Return one line that names this command's options in place of parameters."""
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return printable(f"{problem.filename}: {problem.strerror}.")
    text = Message(problem).for_command(partial(_flag, command))
    return printable(" ".join(line.strip() for line in text.strip().split("\n")))


def _flag(command: argparse.ArgumentParser, parameter: Parameter) -> str:
    """Spell a parameter as the option that sets it, which has its name as `dest`."""
    name, value = parameter.name, parameter.value
    options = [action for action in command._actions if action.dest == name]
    for option in options:
        if isinstance(option, argparse.BooleanOptionalAction) and isinstance(value, bool):
            return option.option_strings[not value]
        if option.nargs == 0 and option.const is value:
            return option.option_strings[0]
    if not options or not options[-1].option_strings:
        return str(parameter)
    flag = max(options, key=lambda option: option.nargs != 0).option_strings[0]
    return flag if value is ... else f"{flag} {value}"
