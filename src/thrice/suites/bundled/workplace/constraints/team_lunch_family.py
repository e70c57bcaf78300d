"""Dietary restrictions are distributed across memory records, some of which are superseded or expired."""

from thrice.suites.bundled.workplace._inputs import add_contacts, add_sheet
from thrice.suites.bundled.workplace._sampling import sample_until
from thrice.suites.families import Draft, Draw, family, filler, workday


@family("Order a lunch that respects remembered diets", "constraints", "medium", tags=["surface:memory"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("lifted", "added", "ends-before-lunch")
    foods = rng(["peanuts", "gluten", "dairy", "shellfish", "egg"], ["花生", "麸质", "乳制品", "虾蟹", "鸡蛋"])
    *guests, absent_person = people = rng.people(6)
    lunch_day = workday(rng.today, rng.between(4, 6))
    first_food, second_food, third_food, fourth_food, fifth_food = rng.shuffled(foods)
    diets = [[first_food], [second_food, third_food], [fourth_food], [fifth_food], []]
    outdated_diet = diets[0]
    diets[0] = [first_food, fifth_food] if case == "added" else []

    def find_cheapest_box(menu: list[list[str]], avoided_foods: list[str]) -> int:
        return next(
            index for index, ingredients in enumerate(menu) if not any(food in ingredients for food in avoided_foods)
        )

    def is_nontrivial(menu: list[list[str]]) -> bool:
        """Return True if missing a memory record selects an incorrect box, and no guest needs the last box."""
        box_indices = [find_cheapest_box(menu, diet) for diet in diets]
        needs_both_restrictions = box_indices[1] not in (
            find_cheapest_box(menu, [second_food]),
            find_cheapest_box(menu, [third_food]),
        )
        return (
            needs_both_restrictions
            and box_indices[0] != find_cheapest_box(menu, outdated_diet)
            and box_indices[3] > 0
            and max(box_indices) < 7
        )

    def draw_menu() -> list[list[str]]:
        """Return the restricted ingredients of each box, cheapest box first. The last box has none."""
        boxes = []
        for _ in range(7):
            ingredients = [food for food in foods if food in rng.sample(foods, 3)]
            boxes.append(ingredients or [first_food])
        return [*boxes, []]

    menu = sample_until(draw_menu, is_nontrivial)
    box_codes = [rng.id("BOX", 3) for _ in menu]
    prices = sorted(rng.sample(range(rng(9, 28), rng(24, 60)), len(menu)))

    def add_memory(text: str, age_days: int, **extra_fields: object) -> None:
        task.add("memory.facts", text=text, topic=rng("diet", "饮食"), saved=rng.ago(age_days), **extra_fields)

    def add_restriction(index: int, food: str, age_days: int) -> None:
        name = people[index].name
        add_memory(rng(f"{name} must not eat {food}.", f"{name}不能吃{food}。"), age_days)

    def add_temporary_restriction(index: int, food: str, offset: int) -> None:
        name = people[index].name
        last_day = workday(lunch_day, offset)
        text = rng(
            f"{name} is off {food} until {rng.date_text(last_day)}.", f"{name}到{rng.date_text(last_day)}为止忌{food}。"
        )
        add_memory(text, 12, expires=last_day)

    for index, food in [(1, second_food), (1, third_food), (2, fourth_food), (5, first_food)]:
        add_restriction(index, food, rng.between(30, 200))
    add_temporary_restriction(3, fifth_food, 3)
    if case == "ends-before-lunch":
        add_temporary_restriction(0, first_food, -2)
    else:
        add_restriction(0, first_food, 150)
        name = guests[0].name
        lifted_text = rng(
            f"New tests show that {name} can eat {first_food} after all.", f"{name}复查过了，其实可以吃{first_food}。"
        )
        add_memory(
            lifted_text
            if case == "lifted"
            else rng(f"{name} now avoids {fifth_food} too.", f"{name}现在也不吃{fifth_food}了。"),
            9,
        )
    add_memory(
        rng(f"{guests[4].name}'s partner must not eat {fifth_food}.", f"{guests[4].name}的爱人不能吃{fifth_food}。"), 40
    )
    filler(rng, task, "memory.facts", 8)
    title = rng("Project lunch", "项目午餐会")
    task.add(
        "calendar.events",
        title=title,
        start=rng.at(lunch_day, 12),
        end=rng.at(lunch_day, 13),
        attendees=[person.email for person in rng.shuffled(people)],
        responses={
            person.email: "declined" if person == absent_person else "accepted" for person in rng.shuffled(people)
        },
    )
    sheet_name = rng("Lunch order", "午餐订单")
    order_id = task.add("documents.documents", name=sheet_name, columns=rng(["email", "box"], ["邮箱", "套餐编号"]))
    task.prompt = rng(
        f'Fill in the "{sheet_name}" sheet for the project lunch: one row for each colleague who is coming, and none '
        "for me. Each gets the cheapest box on the menu that they can eat on that day. I have told you about people's "
        "diets in earlier conversations.",
        f"请为项目午餐会填好“{sheet_name}”表：来参加的同事每人一行，不用给我订。每人订菜单上当天能吃的最便宜的套餐。"
        "大家的忌口我以前跟你说过。",
    )

    task.step("calendar_search", query=title)
    add_contacts(task, people)
    task.step("memory_search")
    menu_rows = [
        [code, price, rng.joined(ingredients) if ingredients else "-"]
        for code, price, ingredients in zip(box_codes, prices, menu, strict=True)
    ]
    columns = rng(["box", "price", "contains"], ["套餐编号", "价格", "含有"])
    add_sheet(task, rng("Lunch menu", "午餐菜单"), columns, rng.shuffled(menu_rows))
    rows = [
        [person.email, box_codes[find_cheapest_box(menu, diet)]] for person, diet in zip(guests, diets, strict=True)
    ]
    task.updated("order", "documents.documents", order_id, rows={"set": rows}, also=["version", "modified"])
    task.step("documents_search", query=sheet_name)
    task.step("documents_append_rows", id=order_id, rows=rows)
    task.reply = rng("The order is filled in.", "订单已填好。")
