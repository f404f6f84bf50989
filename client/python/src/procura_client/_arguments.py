"""One call's arguments, held still between the check and the run."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any


class Arguments(Mapping[str, Any]):
    """The arguments that are not omitted, by name, with defaults and with `**kwargs` spread out.

    Reading one swaps it for a private copy, which the function then runs on. So nobody can change
    what was checked, and what was never read, such as a connection, is passed on as it is.
    """

    def __init__(self, bound: inspect.BoundArguments, omit: Collection[str]) -> None:
        bound.apply_defaults()
        self._bound = bound
        self._homes: dict[str, dict[str, Any]] = {}
        for name, parameter in bound.signature.parameters.items():
            if parameter.kind is not parameter.VAR_KEYWORD:
                self._homes[name] = bound.arguments
            elif name not in omit:
                extra = bound.arguments[name]
                if clashes := sorted(extra.keys() & self._homes.keys()):
                    raise TypeError(f"two arguments are named `{clashes[0]}`")
                self._homes |= dict.fromkeys(extra, extra)
        self._shown = [name for name in self._homes if name not in omit]
        self._copied: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name not in self._shown:
            raise KeyError(name)
        home = self._homes[name]
        if name not in self._copied:
            try:
                home[name] = copy.deepcopy(home[name])
            except TypeError as error:
                raise TypeError(f"cannot copy the argument `{name}`; name it in `omit`") from error
            self._copied.add(name)
        return home[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._shown)

    def __len__(self) -> int:
        return len(self._shown)

    def all(self) -> dict[str, Any]:
        """The omitted ones too."""
        return {name: home[name] for name, home in self._homes.items()}

    def pass_to(self, function: Callable[..., Any]) -> Any:
        return function(*self._bound.args, **self._bound.kwargs)
