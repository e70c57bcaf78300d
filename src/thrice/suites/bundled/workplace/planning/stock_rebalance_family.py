"""Two shops share the surplus of three warehouses, so filling the cheapest lane first is not optimal."""

from itertools import product
from typing import NamedTuple

from thrice.suites.bundled.workplace._inputs import add_inbox_messages, add_sheet
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family

LANES = list(product(range(3), range(2)))


class SupplyNetwork(NamedTuple):
    """A transportation problem. `surplus` and `shortfall` are in tens of units; `costs` is indexed like `LANES`."""

    surplus: list[int]
    shortfall: list[int]
    costs: list[int]


def list_splits(quantity: int) -> list[tuple[int, int, int]]:
    """Return every way to divide `quantity` among the three warehouses."""
    splits = []
    for first in range(quantity + 1):
        for second in range(quantity - first + 1):
            splits.append((first, second, quantity - first - second))
    return splits


def rank_plans(network: SupplyNetwork, closed_lane: int = -1) -> list[tuple[int, list[int]]]:
    """Return the (cost, quantity per lane) of every plan that supplies both shops, cheapest first."""
    splits = [list_splits(shortfall) for shortfall in network.shortfall]
    plans = []
    for pair in product(*splits):
        if all(
            first_load + second_load <= surplus
            for first_load, second_load, surplus in zip(*pair, network.surplus, strict=True)
        ):
            loads = [pair[shop][depot] for depot, shop in LANES]
            if closed_lane < 0 or not loads[closed_lane]:
                plans.append((sum(load * cost for load, cost in zip(loads, network.costs, strict=True)), loads))
    return sorted(plans)


@family("Restock two shops at the lowest freight cost", "planning", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("lane-closed", "quarantine", "demand-up")
    cities = rng.sample(
        rng(
            ["Leeds", "Derby", "Bristol", "Exeter", "York", "Norwich"], ["武汉", "郑州", "合肥", "长沙", "南昌", "济南"]
        ),
        5,
    )
    depots = cities[:3]
    shops = cities[3:]
    safety_quantity = rng.between(20, 40, 10)
    closed_lane = 0 if case == "lane-closed" else -1

    def apply_update(network: SupplyNetwork) -> SupplyNetwork:
        surplus = list(network.surplus)
        shortfall = list(network.shortfall)
        if case == "quarantine":
            surplus[0] -= 2
        elif case == "demand-up":
            shortfall[0] += 2
        return SupplyNetwork(surplus, shortfall, network.costs)

    def is_nontrivial(network: SupplyNetwork) -> bool:
        """Return True if the best plan is unique, depends on the mail message, and underuses the cheapest lane."""
        actual_network = apply_update(network)
        plans = rank_plans(actual_network, closed_lane)
        if len(plans) < 2 or plans[0][0] == plans[1][0] or plans[0][1] == rank_plans(network)[0][1]:
            return False
        lane = min((index for index in range(len(LANES)) if index != closed_lane), key=network.costs.__getitem__)
        return plans[0][1][lane] < min(actual_network.surplus[LANES[lane][0]], actual_network.shortfall[LANES[lane][1]])

    def draw_network() -> SupplyNetwork:
        surplus = [rng.between(3, 6) for _ in depots]
        shortfall = [rng.between(3, 5) for _ in shops]
        return SupplyNetwork(surplus, shortfall, rng.sample(range(2, 16), len(LANES)))

    network = sample_until(draw_network, is_nontrivial)
    cost, loads = rank_plans(apply_update(network), closed_lane)[0]
    name = rng(*rng.pick([("Desk fan", "台扇"), ("Oil heater", "电暖器"), ("Air purifier", "空气净化器")]))
    item_id, other_item_id = (
        task.add("inventory.items", name=name + suffix) for suffix in ("", rng(" filter", "滤网"))
    )
    task.service("inventory", tools=["search", "get", "history", "transfer"])
    reserved_counts = [rng.between(10, 30, 10) for _ in depots]
    on_hand = [
        surplus * 10 + safety_quantity + reserved
        for surplus, reserved in zip(network.surplus, reserved_counts, strict=True)
    ]
    on_hand += [rng.between(5, 25) for _ in shops]
    level_ids = []
    for city, count, reserved in zip(cities, on_hand, [*reserved_counts, 0, 0], strict=True):
        level_ids.append(task.add("inventory.stock", item=item_id, warehouse=city, on_hand=count, reserved=reserved))
        task.add("inventory.stock", item=other_item_id, warehouse=city, on_hand=rng.between(20, 200))
    rates = [[depots[depot], shops[shop], price] for (depot, shop), price in zip(LANES, network.costs, strict=True)]
    add_sheet(
        task,
        rng("Freight rates", "运价表"),
        rng(["from", "to", "cost per unit"], ["发出地", "收货地", "每件运费"]),
        rng.shuffled(rates),
    )
    update_text = {
        "lane-closed": rng(
            f"No lorries run from {depots[0]} to {shops[0]} this month.", f"{depots[0]}到{shops[0]}的线路本月停运。"
        ),
        "quarantine": rng(
            f"20 unreserved units in {depots[0]} are water-damaged. They still show as stock, but count for nothing.",
            f"{depots[0]}仓有 20 件未预留的货泡了水，系统里还在，但不能算作可用库存。",
        ),
        "demand-up": rng(
            f"{shops[0]} needs 20 units on top of the promotion target.",
            f"{shops[0]}店要在促销备货目标之上再加 20 件。",
        ),
    }[case]
    add_inbox_messages(rng, task, (rng.person(), rng(f"{name} promotion", f"{name}促销"), update_text))
    target_counts = [count + shortfall * 10 for count, shortfall in zip(on_hand[3:], network.shortfall, strict=True)]
    label = rng("Freight:", "运费合计：")
    task.prompt = rng(
        f'For the "{name}" promotion, the {shops[0]} shop must hold {target_counts[0]} units and {shops[1]} '
        f"{target_counts[1]}. Transfer what they lack from our three warehouses, at the lowest total cost by the "
        f"freight rates sheet. Each warehouse must keep {safety_quantity} usable units that are not reserved. Check my "
        f'mail for changes. End with "{label} <total>".',
        f"“{name}”要做促销，{shops[0]}店须备到 {target_counts[0]} 件，{shops[1]}店 {target_counts[1]} 件。"
        f"缺的从三个仓库调拨，按运价表使总运费最低。每个仓库都要留下 {safety_quantity} 件未被预留的可用库存。"
        f"先看看邮件里有没有变动。最后一行写“{label}<金额>”。",
    )

    task.step("inventory_search", query=name)
    task.step("inventory_get", id=item_id)
    final_counts = list(on_hand)
    for (depot, shop), load_in_tens in zip(LANES, loads, strict=True):
        if load_in_tens == 0:
            continue
        load = load_in_tens * 10
        final_counts[depot] -= load
        final_counts[len(depots) + shop] += load
        task.allow("inventory.movements", "created", item=item_id, reason={"contains": [depots[depot], shops[shop]]})
        task.step("inventory_transfer", item=item_id, quantity=load, source=depots[depot], destination=shops[shop])
    for number, (level_id, old_count, new_count) in enumerate(zip(level_ids, on_hand, final_counts, strict=True), 1):
        if new_count != old_count:
            task.updated(f"stock-{number}", "inventory.stock", level_id, on_hand=new_count)
    task.number("freight", label, cost * 10)
    task.reply = rng("The stock is moved.", "调拨已完成。") + f"\n{label} {cost * 10}"
