"""Orders expand through a four-level bill of materials. Inventory at each level reduces the demand below it."""

import math
from collections import Counter
from textwrap import dedent

from thrice.suites.families import Draft, Draw, family

SOLVER_COMMAND = dedent("""\
    python3 - <<'END'
    import collections, csv, graphlib, json
    rows = lambda name: list(csv.DictReader(open(name + ".csv")))
    need, parents, bom = collections.Counter(), collections.defaultdict(list), rows("bom")
    for r in rows("orders"):
        need[r["item"]] += int(r["quantity"]) * (r["status"] == "firm" or r["order"] == {confirmed!r})
    for r in rows("stock"):
        need[r["item"]] -= (int(r["on_hand"]) - int(r["reserved"])) * (r["item"] != {scrapped!r})
    for r in bom:
        r["child"] = {new!r} if r["child"] == {old!r} else r["child"]
        parents[r["child"]].append(r["parent"])
    for item in graphlib.TopologicalSorter(parents).static_order():
        for r in bom:
            need[r["child"]] += max(0, need[item]) * int(r["quantity"]) * (r["parent"] == item)
    packs = {packs!r}
    json.dump({{p: -(-need[p] // n) * n for p, n in packs.items() if need[p] > 0}}, open("purchase.json", "w"))
    END""")


def compute_shortfall(
    bom: list[tuple[str, str, int]], demand: Counter[str], available: dict[str, int]
) -> dict[str, int]:
    """Return demand minus `available` for each item. `bom` must list every use of an item before its components."""
    shortfall = Counter(demand)
    shortfall.subtract(available)
    for parent, child, quantity in bom:
        shortfall[child] += max(0, shortfall[parent]) * quantity
    return shortfall


@family("Work out what to buy from a bill of materials", "planning", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("substitute", "order-confirmed", "stock-scrapped")
    products, modules, units, parts = (
        [rng.id(prefix, 4) for _ in range(count)] for prefix, count in [("FG", 4), ("MD", 6), ("SA", 7), ("PT", 14)]
    )
    bom: list[tuple[str, str, int]] = []
    for parents, children in [(products, modules), (modules, units), (units, parts)]:
        for parent in parents:
            components = dict.fromkeys([*rng.sample(children, 3), rng.pick(parts)])
            bom += [(parent, child, rng.between(1, 4)) for child in components]
    statuses = ["quote", *["firm"] * 9, "quote", "cancelled"]
    orders = [(rng.id("SO"), products[index % 4], rng.between(12, 40), status) for index, status in enumerate(statuses)]
    inventory_levels = {item: (rng.between(15, 70), rng.between(0, 9)) for item in [*modules, *units]}
    inventory_levels |= {part: (rng.between(200, 9000), rng.between(0, 150)) for part in parts}
    pack_sizes = {part: rng.pick([10, 25, 50, 100]) for part in sorted(parts)}
    banned_part = next(child for _, child, _ in bom if child in parts)
    scrapped_item = bom[0][1]
    substitute_part = rng.pick(part for part in parts if part != banned_part)
    inventory_levels[banned_part] = (rng.between(10, 20), 0)

    def add_csv_file(path: str, header: str, rows: list[tuple[object, ...]]) -> None:
        task.file(path, "\n".join([header, *(",".join(map(str, row)) for row in rng.shuffled(rows)), ""]))

    add_csv_file("bom.csv", "parent,child,quantity", list(bom))
    add_csv_file("orders.csv", "order,item,quantity,status", list(orders))
    add_csv_file("stock.csv", "item,on_hand,reserved", [(item, *level) for item, level in inventory_levels.items()])
    add_csv_file("packs.csv", "item,pack_size", list(pack_sizes.items()))
    update_text = {
        "substitute": rng(
            f"{banned_part} is banned. Use {substitute_part} in its place everywhere, one for one.",
            f"{banned_part} 已禁用，一律用 {substitute_part} 一比一替代。",
        ),
        "order-confirmed": rng(
            f"{orders[0][0]} was signed today, and is now firm.", f"{orders[0][0]} 今天已签约，转为正式订单。"
        ),
        "stock-scrapped": rng(
            f"All our stock of {scrapped_item} failed inspection and is scrapped.",
            f"{scrapped_item} 的库存质检不合格，全部报废。",
        ),
    }[case]
    distractor_text = rng(f"{orders[10][0]} is still only being discussed.", f"{orders[10][0]} 仍在洽谈中。")
    heading = rng("Not yet in the tables:", "以下情况尚未更新到表里：")
    task.file("changes.md", "\n- ".join([heading, *rng.shuffled([update_text, distractor_text])]) + "\n")
    task.extra |= {"tools": ["read", "write", "glob", "exec"]}
    task.prompt = rng(
        "From the files in the workspace, work out which parts we must buy to build all the firm orders. We buy only "
        "what is in packs.csv, in whole packs, and make everything else. Unreserved stock is used first, assemblies "
        'included. Write purchase.json as {"<part>": <units to buy>}, leaving out parts that we need not buy.',
        "请根据工作区里的文件，算出完成所有正式订单（firm）需要采购哪些零件。只有 packs.csv 里的物料外购，"
        "且须整包购买，其余都自制。先用未被预留的库存，半成品也一样。结果写入 purchase.json，格式为 "
        '{"<零件编号>": <采购件数>}，不用买的不要列。',
    )

    confirmed_order = orders[0][0] if case == "order-confirmed" else ""
    unusable_item = scrapped_item if case == "stock-scrapped" else ""
    replaced_part = banned_part if case == "substitute" else ""
    demand: Counter[str] = Counter()
    for order, item, quantity, status in orders:
        if status == "firm" or order == confirmed_order:
            demand[item] += quantity
    available = {
        item: on_hand - reserved for item, (on_hand, reserved) in inventory_levels.items() if item != unusable_item
    }
    effective_bom = [
        (parent, substitute_part if child == replaced_part else child, quantity) for parent, child, quantity in bom
    ]
    shortfall = compute_shortfall(effective_bom, demand, available)
    purchase = {}
    for part, pack_size in pack_sizes.items():
        if shortfall[part] > 0:
            purchase[part] = math.ceil(shortfall[part] / pack_size) * pack_size
    task.check("purchase", "file", path="purchase.json", json={"equals": purchase})
    task.step("glob", pattern="*")
    for path in ("changes.md", "bom.csv", "orders.csv", "stock.csv", "packs.csv"):
        task.step("read", path=path)
    command = SOLVER_COMMAND.format(
        new=substitute_part, old=replaced_part, packs=pack_sizes, confirmed=confirmed_order, scrapped=unusable_item
    )
    task.step("exec", command=command)
    task.reply = rng("The list is in purchase.json.", "采购清单已写入 purchase.json。")
