"""Lets commands share a group of options, and receive it as one value.

A parameter annotated `Annotated[T, Group(read)]` is shown to Typer as the parameters of `read`.
"""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    read: Callable[..., Any]
    heading: str | None = None  # --help lists rare options under a heading, after the main ones.


def with_groups(function: Callable[..., T]) -> Callable[..., T]:
    @functools.wraps(function)
    def flat(**options: Any) -> T:
        return _call(function, options)

    parameters = _flat_parameters(function)
    flat.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    flat.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return flat


def _group_of(parameter: inspect.Parameter) -> Group | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, Group)), None)


def _flat_parameters(
    function: Callable[..., Any], heading: str | None = None
) -> dict[str, inspect.Parameter]:
    found: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            found |= _flat_parameters(group.read, group.heading or heading)
        else:
            annotation = _under(heading, parameter.annotation) if heading else parameter.annotation
            found[name] = parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)
    return found


def _under(heading: str, annotation: Any) -> Any:
    option = copy.copy(annotation.__metadata__[0])  # Other commands may share the original.
    option.rich_help_panel = option.rich_help_panel or heading
    return Annotated[annotation.__origin__, option]


def _call(function: Callable[..., T], options: dict[str, Any]) -> T:
    return function(
        **{
            name: _call(group.read, options) if (group := _group_of(parameter)) else options[name]
            for name, parameter in inspect.signature(function).parameters.items()
        }
    )
