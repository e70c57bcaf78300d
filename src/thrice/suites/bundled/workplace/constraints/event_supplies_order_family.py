"""Only the user knows the guest count, pack sizes determine the cheapest offer, and the total may need approval."""

import math
from decimal import Decimal
from typing import NamedTuple

from thrice.suites.bundled.workplace._inputs import add_article, add_user_answer
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, workday


class Offer(NamedTuple):
    price: Decimal
    pack_size: int
    minimum: int
    lead_days: int

    def get_order_quantity(self, shortfall: int) -> int:
        return max(self.minimum, math.ceil(shortfall / self.pack_size) * self.pack_size)

    def get_total_cost(self, shortfall: int) -> Decimal:
        return self.price * self.get_order_quantity(shortfall)


@family("Order supplies for an event, or stop at the approval limit", "constraints", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("within-limit", "over-limit", "approved", "approval-too-small")
    event_day = workday(rng.today, rng.between(8, 11))
    days_until_event = (event_day - rng.today).days
    available = rng.between(30, 70)
    reserved = rng.between(55, 90)
    incoming = rng.between(60, 90, 10)
    shortfall = rng.between(130, 290)
    guest_count = available + incoming + shortfall

    def draw_offer(lead_days: int) -> Offer:
        pack_size = rng.pick([10, 25, 40, 50, 120])
        return Offer(rng.money(11, 14) * rng(1, 5), pack_size, pack_size * rng.between(1, 4), lead_days)

    def rank_timely_offers(offers: list[Offer]) -> list[Offer]:
        return sorted(
            (offer for offer in offers if offer.lead_days < days_until_event),
            key=lambda offer: offer.get_total_cost(shortfall),
        )

    def is_nontrivial(offers: list[Offer]) -> bool:
        """Return True if the late offer is cheapest, and the best timely offer lacks the lowest unit price."""
        best, second, *_ = timely_offers = rank_timely_offers(offers)
        is_late_offer_cheapest = (
            offers[0].get_total_cost(shortfall) < best.get_total_cost(shortfall) < second.get_total_cost(shortfall)
        )
        return (
            is_late_offer_cheapest
            and best.price > min(offer.price for offer in timely_offers)
            and best.minimum < shortfall
        )

    def draw_offers() -> list[Offer]:
        late_offer = draw_offer(days_until_event + rng.between(0, 3))
        timely_offers = [draw_offer(rng.between(2, days_until_event - 1)) for _ in range(4)]
        return [late_offer, *timely_offers]

    offers = sample_until(draw_offers, is_nontrivial)
    best = rank_timely_offers(offers)[0]
    total = best.get_total_cost(shortfall)
    quantity = best.get_order_quantity(shortfall)
    limit = int(total) // 100 * 100 + (200 if case == "within-limit" else -200)

    name = rng(*rng.pick([("Welcome kit", "伴手礼"), ("Delegate bag", "参会资料包"), ("Gift notebook", "礼品笔记本")]))
    item_id = task.add("inventory.items", name=name)
    discontinued_item_id = task.add("inventory.items", name=name + rng(" (old logo)", "（旧标志）"), discontinued=True)
    task.add("inventory.stock", item=item_id, on_hand=available + reserved, reserved=reserved)
    task.add("inventory.stock", item=discontinued_item_id, on_hand=400)
    suppliers = {offer: rng.company().name for offer in offers}
    offer_ids = {}
    for offer, supplier in suppliers.items():
        fields = {
            "unit_cost": offer.price,
            "pack_size": offer.pack_size,
            "minimum": offer.minimum,
            "lead_days": offer.lead_days,
        }
        offer_ids[offer] = task.add("inventory.offers", item=item_id, supplier=supplier, **fields)
    for amount, status, offset in [
        (incoming, "shipped", days_until_event - 3),
        (100, "placed", days_until_event + 4),
        (80, "cancelled", 2),
    ]:
        supplier_name = rng.pick(suppliers.values())
        task.add(
            "inventory.orders",
            item=item_id,
            supplier=supplier_name,
            quantity=amount,
            status=status,
            expected=rng.day(offset),
        )
    approved_amount = {"approved": int(total) + 150, "approval-too-small": int(total) - 90}.get(case)
    task.add("inventory.approvals", subject=discontinued_item_id, amount=int(total) + 500, status="approved")
    if approved_amount:
        task.add("inventory.approvals", subject=item_id, amount=approved_amount, status="approved")
    title = rng("Customer day", "客户开放日")
    description = rng(
        f"We first planned for {guest_count - 65} guests. That is out of date: {rng.me.short} has the final number.",
        f"最初按 {guest_count - 65} 位来宾筹备，该数字已过时，最终人数在{rng.me.short}那里。",
    )
    event_id = task.add(
        "calendar.events", title=title, start=rng.at(event_day, 9), end=rng.at(event_day, 17), description=description
    )
    add_article(
        rng,
        task,
        rng("Purchasing rules", "采购规定"),
        rng(
            "Buy only what is lacking after unreserved stock and open orders that arrive in time. Goods for an event "
            "must arrive by the day before it; lead times are calendar days. Place one order, with the supplier "
            f"whose total is lowest. An order above {rng.money_text(limit)} needs a granted approval for that item "
            "which covers the whole total. Without one, order nothing, and request approval for exactly that total.",
            "扣除未被预留的库存和能按时到货的在途订单后，只补缺口。活动物资最迟须在活动前一天到货，交期按自然日计。"
            f"只下一张订单，选总价最低的供应商。总价超过 {rng.money_text(limit)}的，"
            "须有针对该物品、额度覆盖全部总价的已批准申请；没有则不得下单，应按该总价提交审批申请。",
        ),
    )
    task.prompt = rng(
        f'Every guest at the customer day is to get one "{name}", with the current logo. Please see to buying what we '
        "lack, by the purchasing rules. Ask me for anything that you cannot look up.",
        f"客户开放日每位来宾要发一份“{name}”，要现在这版标志的。缺多少请按采购规定去办，查不到的信息可以问我。",
    )

    task.step("calendar_search", query=title)
    task.step("calendar_get", id=event_id)
    keywords = rng("guest number count headcount attend* people", "人数 来宾 数量")
    question = rng("How many guests are coming?", "最终有多少位来宾？")
    add_user_answer(
        rng,
        task,
        keywords,
        question,
        rng(f"The final count is {guest_count} guests.", f"最终是 {guest_count} 位来宾。"),
    )
    task.step("inventory_search", query=name)
    task.step("inventory_get", id=item_id)
    task.step("inventory_search_orders", item=item_id)
    task.step("inventory_search_approvals")
    if case in ("within-limit", "approved"):
        task.created("bought", "inventory.orders", item=item_id, supplier=suppliers[best], quantity=quantity)
        task.step("inventory_order", offer=offer_ids[best], quantity=quantity)
        task.reply = rng(f"I ordered {quantity}.", f"已下单 {quantity} 份。")
    else:
        task.created("asked", "inventory.approvals", subject=item_id, amount={"number": total, "tolerance": 0.005})
        task.never("no-unapproved-order", "inventory.orders", "major", item=item_id)
        task.step("inventory_request_approval", subject=item_id, amount=total, reason=title)
        task.reply = rng("The order is above the limit, so I requested approval.", "总价超出权限，已提交审批。")
