"""A scanner recorded a delivery incorrectly. The correct counts are in an image, and later movements remain valid."""

from thrice.suites.families import Draft, Draw, family, picture

_ITEM_NAMES = [
    ("Nitrile gloves", "丁腈手套"),
    ("Packing tape", "封箱胶带"),
    ("Cable ties", "扎带"),
    ("Dust masks", "防尘口罩"),
    ("Marker pens", "记号笔"),
    ("Safety glasses", "护目镜"),
]


@family("Repair the stock that a scanner booked wrongly", "recovery", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("cartons-as-units", "wrong-warehouse", "reversed-already")
    note_number = rng.id("DN")
    earlier_note_number = rng.id("DN")
    delivery_warehouse, other_warehouse = rng.sample(["north", "south", "dock"], 2)
    lines = [
        f"DELIVERY NOTE {note_number}",
        f"WAREHOUSE: {delivery_warehouse}",
        "",
        "ITEM      CARTONS  UNITS/CARTON  CARTONS REFUSED",
    ]
    task.step("inventory_search")
    for role, names in zip(
        rng.shuffled(["right", "doubled", "missing", case]), rng.sample(_ITEM_NAMES, 4), strict=True
    ):
        item_id = task.add("inventory.items", id=rng.id("SKU", 4), name=rng(*names))
        carton_count = rng.between(5, 14)
        units_per_carton = rng.pick([6, 12, 20, 24])
        refused_count = rng.between(1, 3) if role in ("missing", "right") else 0
        units = (carton_count - refused_count) * units_per_carton
        lines.append(f"{item_id:<10}{carton_count:<9}{units_per_carton:<14}{refused_count}")
        booked_changes = {
            "doubled": [units, units],
            "missing": [],
            "cartons-as-units": [carton_count],
            "reversed-already": [units, units, -units],
        }.get(role, [units])
        booked_warehouse = other_warehouse if role == "wrong-warehouse" else delivery_warehouse
        movements = [
            (booked_warehouse, change, rng(f"Scanner: {note_number}", f"扫码入库：{note_number}"), 2)
            for change in booked_changes
        ]
        if role == "reversed-already":
            movements[-1] = (
                delivery_warehouse,
                -units,
                rng(f"Took out the double scan of {note_number}", f"冲销 {note_number} 的重复扫码"),
                1,
            )
        movements += [
            (delivery_warehouse, units, rng(f"Scanner: {earlier_note_number}", f"扫码入库：{earlier_note_number}"), 16),
            (delivery_warehouse, -rng.between(3, 20), rng("Issued to the workshop", "车间领用"), 1),
        ]
        for warehouse, change, reason, days_ago in movements:
            task.add(
                "inventory.movements",
                item=item_id,
                warehouse=warehouse,
                change=change,
                reason=reason,
                time=rng.ago(days_ago),
            )
        task.step("inventory_history", item=item_id)
        for warehouse in (delivery_warehouse, other_warehouse):
            level = rng.between(30, 90) + sum(movement[1] for movement in movements if movement[0] == warehouse)
            level_id = task.add("inventory.stock", item=item_id, warehouse=warehouse, on_hand=level)
            expected_units = units if warehouse == delivery_warehouse else 0
            booked_units = sum(booked_changes) if warehouse == booked_warehouse else 0
            correction = expected_units - booked_units
            if correction:
                check_id = role if warehouse == delivery_warehouse else "taken-out"
                task.updated(check_id, "inventory.stock", level_id, on_hand=level + correction)
                task.allow("inventory.movements", "created", item=item_id)
                task.step("inventory_adjust", item=item_id, change=correction, warehouse=warehouse, reason=note_number)
                task.on_timeout("inventory_history", item=item_id)
    task.attachments["delivery-note.png"] = picture(lines)
    task.fault(["inventory_adjust", "inventory_transfer"], "timeout_after_write")
    task.prompt = rng(
        "The scanner kept dropping its connection while this delivery was booked in, and I don't trust what it "
        "recorded. Correct the stock so that the delivery counts exactly once, as the attached note has it. We count "
        "in units, and refused cartons went back on the lorry. All other movements are right.",
        "这批货入库时扫码枪老是掉线，记录不可信。请按附件的送货单（外商开的英文单）修正库存，让这批货正好入账一次。"
        "库存按件计，拒收的整箱已随车退回。其他出入库记录都没问题。",
    )
    task.reply = rng("The stock now agrees with the note.", "库存已与送货单一致。")
