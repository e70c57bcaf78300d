"""The service framework: typed Python methods over in-memory records, exposed to an agent as tools."""

from thrice.world.kit._errors import ServiceError
from thrice.world.kit._factory import ServiceFactory, ServiceSettings
from thrice.world.kit._field_types import Day, Email, Line, Moment, Money, Stamp, WallTime, Zone, localize_datetime
from thrice.world.kit._pagination import Listing
from thrice.world.kit._permissions import DenyRule
from thrice.world.kit._records import Detail, Hidden, Part, Record, Ref
from thrice.world.kit._registry import SERVICES
from thrice.world.kit._search import Query, compile_matcher
from thrice.world.kit._service import Service, tool
from thrice.world.kit._table import Table
from thrice.world.kit._tool_method import ToolMethod

__all__ = [
    "SERVICES",
    "Day",
    "DenyRule",
    "Detail",
    "Email",
    "Hidden",
    "Line",
    "Listing",
    "Moment",
    "Money",
    "Part",
    "Query",
    "Record",
    "Ref",
    "Service",
    "ServiceError",
    "ServiceFactory",
    "ServiceSettings",
    "Stamp",
    "Table",
    "ToolMethod",
    "WallTime",
    "Zone",
    "compile_matcher",
    "localize_datetime",
    "tool",
]
