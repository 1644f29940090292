"""Lets commands share a group of options, and receive it as one value.

A parameter annotated `Annotated[T, Group(read)]` is shown to Typer as the parameters of `read`.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    read: Callable[..., Any]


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


def _flat_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    found: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            found |= _flat_parameters(group.read)
        else:
            found[name] = parameter.replace(kind=parameter.KEYWORD_ONLY)
    return found


def _call(function: Callable[..., T], options: dict[str, Any]) -> T:
    return function(
        **{
            name: _call(group.read, options) if (group := _group_of(parameter)) else options[name]
            for name, parameter in inspect.signature(function).parameters.items()
        }
    )
