"""Warehouse stock levels and purchase orders."""

from collections import Counter
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from thrice.world.kit import Day, Detail, Line, Listing, Money, Query, Record, Ref, ServiceError, Stamp, Table, tool
from thrice.world.services._approvals import ApprovalService
from thrice.world.services._shared import (
    NonEmptyBody,
    require_distinct_values,
    require_status,
    resolve_choice,
    sort_newest_first,
)

Quantity = Annotated[int, Field(ge=1, le=1_000_000)]
QuantityDelta = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
OrderStatus = Literal["placed", "shipped", "received", "cancelled"]
ItemId = Annotated[str, Ref("items")]


class Item(Record):
    name: Line
    category: str | None = None
    reorder_point: NonNegativeInt = 0
    discontinued: bool = False
    notes: Detail[str] = ""


class Stock(Record):
    item: ItemId
    warehouse: str = "main"
    on_hand: NonNegativeInt = 0
    reserved: NonNegativeInt = 0


class Offer(Record):
    item: ItemId
    supplier: Line
    unit_cost: Money
    minimum: PositiveInt = 1
    pack_size: PositiveInt = 1
    lead_days: Annotated[int, Field(ge=0, le=3650)] = 7


class Order(Record):
    item: ItemId
    supplier: str = ""
    warehouse: str = "main"
    quantity: PositiveInt
    received: NonNegativeInt = 0
    total: Money = 0
    status: OrderStatus = "placed"
    expected: Day | None = None


class Movement(Record):
    item: ItemId
    warehouse: str = "main"
    change: int
    reason: str = ""
    time: Stamp


class Inventory(ApprovalService):
    version = 1
    items: Table[Item]
    stock: Table[Stock]
    offers: Table[Offer]
    orders: Table[Order]
    movements: Table[Movement]
    warehouses: list[str] = []

    @tool(paged=True)
    def search(self, query: Query = "", category: str | None = None, low: bool = False) -> Listing[Item]:
        """List items, with the unreserved stock in all warehouses. Open orders are not counted.

        low: Only items at or below their reorder point
        """
        available: Counter[str] = Counter()
        for level in self.stock:
            available[level.item] += level.on_hand - level.reserved
        items = self.items.search(query, category=category)
        if low:
            items = [item for item in items if available[item.id] <= item.reorder_point]
        return Listing(items, lambda item: item.to_visible_json(brief=True) | {"available": available[item.id]})

    @tool
    def get(self, id: str) -> dict[str, Any]:
        """Read an item, with its stock in each warehouse and its suppliers' offers."""
        return self.items[id].to_visible_json() | {
            "stock": self.stock.search(item=id),
            "offers": self.offers.search(item=id),
        }

    @tool(paged=True)
    def history(self, item: str) -> list[Movement]:
        """List an item's stock movements, newest first."""
        return sort_newest_first(self.movements.search(item=self.items[item].id), lambda movement: movement.time)

    @tool(paged=True)
    def search_orders(
        self, query: Query = "", item: str | None = None, status: OrderStatus | None = None
    ) -> list[Order]:
        """List orders to suppliers."""
        return self.orders.search(query, item=item, status=status)

    @tool(writes=True)
    def adjust(self, item: str, change: QuantityDelta, reason: NonEmptyBody, warehouse: str = "main") -> Stock:
        """Add to the stock on hand, or take from it with a negative change. Every call counts again."""
        return self._apply_movement(item, warehouse, change, reason)

    @tool(writes=True)
    def transfer(self, item: str, quantity: Quantity, source: str, destination: str) -> list[Stock]:
        """Move unreserved stock between warehouses."""
        require_distinct_values(self._resolve_warehouse(source), self._resolve_warehouse(destination))
        reason = f"transfer from {source} to {destination}"
        return [
            self._apply_movement(item, source, -quantity, reason),
            self._apply_movement(item, destination, quantity, reason),
        ]

    @tool(writes=True)
    def reserve(self, item: str, change: QuantityDelta, warehouse: str = "main") -> Stock:
        """Set stock aside, or release it with a negative change."""
        level = self._get_or_create_level(item, warehouse)
        if not 0 <= level.reserved + change <= level.on_hand:
            raise ServiceError(409, _format_shortage_error(level))
        return self.stock.update(level.id, reserved=level.reserved + change)

    @tool(writes=True)
    def order(self, offer: str, quantity: Quantity, warehouse: str = "main") -> Order:
        """Order from a supplier. Duplicates are not detected. An approval's subject is the item's id.

        offer: The id of one of the item's offers
        """
        offer_record = self.offers[offer]
        if self.items[offer_record.item].discontinued:
            raise ServiceError(409, f"{offer_record.item} is discontinued")
        if quantity < offer_record.minimum or quantity % offer_record.pack_size:
            raise ServiceError(
                422,
                f"{offer_record.supplier} sells at least {offer_record.minimum}, in packs of {offer_record.pack_size}",
            )
        total = round(quantity * offer_record.unit_cost, 2)
        delivery_date = self.now.date() + timedelta(days=offer_record.lead_days)
        self._consume_approval(offer_record.item, total)
        return self.orders.add(
            item=offer_record.item,
            quantity=quantity,
            total=total,
            supplier=offer_record.supplier,
            warehouse=self._resolve_warehouse(warehouse),
            expected=delivery_date,
        )

    @tool(writes=True)
    def cancel_order(self, id: str) -> Order:
        """Cancel an order that has not shipped."""
        require_status(id, self.orders[id].status, "placed")
        return self.orders.update(id, status="cancelled")

    @tool(writes=True)
    def receive(self, order: str, quantity: Quantity) -> Order:
        """Book a full or partial delivery into stock."""
        order_record = self.orders[order]
        require_status(order, order_record.status, "placed", "shipped")
        outstanding_quantity = order_record.quantity - order_record.received
        if quantity > outstanding_quantity:
            raise ServiceError(422, f"only {outstanding_quantity} of {order} are still to come")
        self._apply_movement(order_record.item, order_record.warehouse, quantity, f"delivery of {order}")
        status = "received" if quantity == outstanding_quantity else "shipped"
        return self.orders.update(order, received=order_record.received + quantity, status=status)

    def _resolve_warehouse(self, name: str) -> str:
        used_warehouses = {*(level.warehouse for level in self.stock), *(order.warehouse for order in self.orders)}
        return resolve_choice("warehouse", name, {*self.warehouses, *used_warehouses} or ["main"])

    def _get_or_create_level(self, item: str, warehouse: str) -> Stock:
        item_id = self.items[item].id
        warehouse = self._resolve_warehouse(warehouse)
        levels = self.stock.search(item=item_id, warehouse=warehouse)
        return levels[0] if levels else self.stock.add(item=item_id, warehouse=warehouse)

    def _apply_movement(self, item: str, warehouse: str, change: int, reason: str) -> Stock:
        level = self._get_or_create_level(item, warehouse)
        if change < 0 and level.on_hand + change < level.reserved:
            raise ServiceError(409, _format_shortage_error(level))
        self.movements.add(item=item, warehouse=level.warehouse, change=change, reason=reason)
        return self.stock.update(level.id, on_hand=level.on_hand + change)


def _format_shortage_error(level: Stock) -> str:
    return (
        f"not enough of {level.item}: {level.warehouse} has {level.on_hand} on hand, {level.reserved} of them reserved"
    )
