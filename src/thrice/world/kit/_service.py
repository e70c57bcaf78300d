"""The `Service` base class and the `@tool` decorator."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, overload

from thrice.world._clock import Clock
from thrice.world.kit._field_types import TimeContext
from thrice.world.kit._table import Table


class Service:
    """The base class of services.

    In a subclass, an annotation such as `books: Table[Book]` declares a collection, any other annotation declares a
    setting, and a `@tool` method declares a tool. Each attempt gets a new instance. Keep all state in tables,
    because only tables are recorded and rolled back.

    Attributes:
        clock: The simulated clock of the attempt.
        zone: The time zone of times without a UTC offset.
    """

    def __init__(self, clock: Clock, zone: tzinfo) -> None:
        self.clock = clock
        self.zone = zone
        self._tables: dict[str, Table[Any]] = {}

    @property
    def now(self) -> datetime:
        """The current simulated time in `zone`, truncated to seconds."""
        return self.clock.now.astimezone(self.zone).replace(microsecond=0)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Roll back the block's changes if it raises, so that a tool can continue after one item of a batch fails."""
        with ExitStack() as stack:
            for table in self._tables.values():
                stack.enter_context(table._create_savepoint())
            yield

    @property
    def _time_context(self) -> TimeContext:
        return TimeContext(self.clock.now, self.zone)


@dataclass(frozen=True)
class ToolOptions:
    """The arguments of a `@tool` decorator."""

    writes: bool
    paged: bool


@overload
def tool[F: Callable[..., Any]](method: F, /) -> F: ...
@overload
def tool[F: Callable[..., Any]](*, writes: bool = False, paged: bool = False) -> Callable[[F], F]: ...
def tool[F: Callable[..., Any]](
    method: F | None = None, /, *, writes: bool = False, paged: bool = False
) -> F | Callable[[F], F]:
    """Expose a service method to the agent as a tool.

    The method's docstring is the tool description, and a docstring line `name: text` describes the parameter `name`.

    Args:
        method: The method, if the decorator is used without arguments.
        writes: Whether the tool may modify records.
        paged: Whether the result is paginated. The method returns all items, and the agent receives one page per call.

    Returns:
        `method`, or a decorator if `method` is None.

    Raises:
        TypeError: The method is a coroutine function.
    """

    def attach_options(function: F) -> F:
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{function.__name__} is async; @tool methods must be synchronous")
        vars(function)["tool_options"] = ToolOptions(writes, paged)
        return function

    return attach_options(method) if method else attach_options
