"""Describes the flags that scripts rely on.

To record a release, run this file with that release installed, and save what it prints in
tests/fixtures/released.
"""

import json

import typer

from paratune.commands.app import app


def command_interfaces(command=None, path="paratune"):
    """Yields each command's name with its flags and arguments."""
    command = command or typer.main.get_command(app)
    context = command.make_context(path, [], resilient_parsing=True)
    yield path, {name: _traits(each) for each in command.params for name in each.opts}
    for name in getattr(command, "commands", ()):
        inner = command.resolve_command(context, [name])[1]
        yield from command_interfaces(inner, f"{path} {name}")


def _traits(parameter):
    """Says what the parameter accepts. A later release may accept more, but never less."""
    traits = ["flag" if getattr(parameter, "is_flag", False) else "value"]
    traits += ["optional"] * (not parameter.required)
    traits += ["repeated"] * (parameter.multiple or parameter.nargs == -1)
    choices = getattr(parameter.type, "choices", None)
    traits += [f"={getattr(c, 'value', c)}" for c in choices] if choices else ["=any"]
    return " ".join(traits)


if __name__ == "__main__":
    print(json.dumps(dict(command_interfaces()), indent=1))
