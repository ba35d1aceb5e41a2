"""The numbers that an argument may be, and a decorator that holds callers to them."""

import inspect
import operator
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import BeforeValidator, Field, TypeAdapter

from helpers.errors import InputError

Target = TypeVar("Target", bound=Callable[..., Any])

# The last item of each is for the message.
_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Finite = Annotated[_Finite, "a finite number"]
Positive = Annotated[_Finite, Field(gt=0), "a finite number above zero"]
NonNegative = Annotated[_Finite, Field(ge=0), "a finite number, zero or more"]
Share = Annotated[_Finite, Field(ge=0, le=1), "between 0 and 1"]
Integer = Annotated[int, BeforeValidator(operator.index)]  # NumPy's too
Whole = Annotated[Integer, Field(ge=0), "a whole number, zero or more"]
Count = Annotated[Integer, Field(ge=1), "a whole number of 1 or more"]
Several = Annotated[Integer, Field(ge=2), "a whole number of 2 or more"]


def checked(target: Target, *, as_flags: bool = False) -> Target:
    """Refuse each argument of a function or a dataclass that is not of its `Annotated` or `Literal` type."""
    function: Any = target.__init__ if inspect.isclass(target) else target
    signature, kinds = inspect.signature(function), {}
    for name, parameter in signature.parameters.items():
        if get_origin(kind := parameter.annotation) is Annotated:
            kinds[name] = TypeAdapter(kind), kind.__metadata__[-1]
        elif get_origin(kind) is Literal:
            kinds[name] = TypeAdapter(kind), " or ".join(map(repr, filter(None, kind.__args__)))

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        for name, value in signature.bind(*arguments, **options).arguments.items():
            try:
                if name in kinds:
                    kinds[name][0].validate_python(value)
            except (TypeError, ValueError):
                shown = f"--{name.replace('_', '-')}" if as_flags else name
                raise InputError(f"{shown} must be {kinds[name][1]}, not {value!r}.") from None
        return function(*arguments, **options)

    if not inspect.isclass(target):
        return call  # type: ignore[return-value]
    target.__init__ = call  # type: ignore[method-assign]
    return target


def checked_flags(function: Target) -> Target:
    """The same, for a function whose keywords are also the command's flags."""
    return checked(function, as_flags=True)
