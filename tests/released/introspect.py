"""Prints the commands of the gcd on PYTHONPATH, and what it makes of the configs on stdin.

It runs in a process of its own, so that it can ask any checkout.
"""

import json
import sys
from enum import EnumType
from typing import get_args, get_type_hints

from typer.main import get_command

from gcd.cli import main
from gcd.policy.loader import parse_config


def commands():
    main._register_commands()
    root = get_command(main.app)
    for name, command in {"gcd": root, **root.commands}.items():
        yield name
        hints = get_type_hints(command.callback)
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            spellings = [*each.opts, *each.secondary_opts]
            if each in arguments:
                spellings = [f"argument {arguments.index(each) + 1}"]
            for spelling in spellings:
                start = f"{name} {spelling}"
                yield f"{start} (switch)" if getattr(each, "is_flag", False) else start
                yield from (f"{start} {choice}" for choice in choices(hints.get(each.name)))
                yield from [f"{start} from ${each.envvar}"] if each.envvar else []
                yield from [] if each.required else [f"{start} is optional"]


def choices(hint):
    enums = (each for each in (hint, *get_args(hint)) if isinstance(each, EnumType))
    return [member.value for each in enums for member in each]


def meaning(text):
    """Every setting, with the defaults filled in."""
    settings = parse_config(text).model_dump(by_alias=True, warnings=False)
    return json.loads(json.dumps(settings, default=str).replace("Infinity", '"never"'))


if __name__ == "__main__":
    meanings = {name: meaning(text) for name, text in json.load(sys.stdin).items()}
    json.dump({"commands": list(commands()), "meanings": meanings}, sys.stdout)
