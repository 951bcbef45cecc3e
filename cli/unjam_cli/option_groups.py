"""Options declared once, as the fields of a dataclass, that reach a command as one value."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

type Command = Callable[..., None]


def option_group(name: str, group: type) -> Callable[[Command], Command]:
    """Show a command's parameter `name` as one option for each field of `group`."""
    shared = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command).parameters)
        del own[name]

        @functools.wraps(command)
        def run(**options: Any) -> None:
            value = group(**{field: options.pop(field) for field in shared})
            command(**{name: value}, **options)

        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *shared.values())]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def flag(field: str) -> str:
    """The option that sets a field."""
    return "--" + field.replace("_", "-")


def given(options: object) -> dict[str, Any]:
    """The fields of a group that the user set."""
    return {name: value for name, value in vars(options).items() if value is not None}
