"""The registry that resolves a service name to its class."""

from thrice.common import Registry
from thrice.world.kit._service import Service

_BUNDLED_CLASS_NAMES = [
    *("Calendar", "Captions", "Config", "Contacts", "Crm", "Documents", "Feeds", "Finance"),
    *("Helpdesk", "Inventory", "Knowledge", "Mail", "Notes", "Ocr", "Todo", "Web"),
    *("Agents", "Browser", "Cron", "Directory", "Memory", "Messages", "Sessions", "Skills"),
]

SERVICES: Registry[type[Service]] = Registry(
    "service",
    "thrice.services",
    {name.lower(): f"thrice.world.services.{name.lower()}:{name}" for name in _BUNDLED_CLASS_NAMES},
)
