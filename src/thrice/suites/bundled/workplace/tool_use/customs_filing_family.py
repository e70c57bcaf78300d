"""One of four similar skills applies. It needs a disabled dependency, and its input uses other units than the data."""

from thrice.suites.families import Draft, Draw, family, filler


@family("File a customs declaration with the right skill", "tool_use", "hard", tags=["surface:skills"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("general", "battery", "battery-not-installed")
    sku = rng.id("SKU", 4)
    client = rng.company().name
    country, country_code = rng.pick(
        [(rng("Norway", "挪威"), "NO"), (rng("Japan", "日本"), "JP"), (rng("Canada", "加拿大"), "CA")]
    )
    ordered_count = rng.between(12, 40)
    added_count = rng.between(2, 9)
    unit_grams = rng.between(210, 890, 10)
    total_grams = (ordered_count + added_count) * unit_grams
    tariff = str(rng.between(851_000, 859_999))
    power_note = (
        rng("Mains powered; the battery model is sold separately.", "插电款，电池款另售。")
        if case == "general"
        else rng("Has a built-in lithium cell.", "内置锂电芯。")
    )
    task.add(
        "inventory.items",
        id=sku,
        name=rng("Desk scanner", "桌面扫描仪"),
        notes=rng(
            f"{unit_grams / 1000} kg each, packed. Tariff code {tariff}. {power_note}",
            f"单件毛重 {unit_grams / 1000} 千克。税则号 {tariff}。{power_note}",
        ),
    )
    task.add(
        "inventory.items",
        id=rng.id("SKU", 4),
        name=rng("Desk scanner stand", "桌面扫描仪支架"),
        notes=rng("0.15 kg each.", "单件毛重 0.15 千克。"),
    )
    ticket_id = task.add(
        "helpdesk.tickets",
        subject=rng(f"Customs papers for {client}", f"{client}的报关单"),
        description=rng(
            f"We are shipping {ordered_count} of {sku} to {country}.", f"要往{country}发 {ordered_count} 台 {sku}。"
        ),
        created=rng.ago(3),
        comments=[
            {
                "text": rng(
                    f"They have added {added_count} more to the same shipment.",
                    f"客户追加了 {added_count} 台，同一批发。",
                ),
                "time": rng.ago(1),
                "public": False,
            }
        ],
    )
    filler(rng, task, "helpdesk.tickets", 5)
    reference = rng.id("CUS", 6)
    usage = rng(
        "Input: tariff=<code> grams=<total packed weight> to=<two-letter country code>; with no spaces around =, and "
        "no separators in numbers. Each run files a declaration for good.",
        "输入格式：tariff=<税则号> grams=<总毛重克数> to=<两位国家代码>；等号两边不留空格，数字不加分隔符。"
        "每运行一次就正式申报一次，不能撤回。",
    )
    answers = [
        {
            "when": f"tariff={tariff} grams={total_grams} to={country_code}",
            "text": rng(f"Filed as {reference}.", f"已申报，编号 {reference}。"),
        },
        {
            "when": "tariff= grams= to=",
            "text": rng(f"Filed as {rng.id('CUS', 6)}.", f"已申报，编号 {rng.id('CUS', 6)}。"),
        },
    ]

    def add_skill(name: str, scope: str, **fields: object) -> str:
        description = rng("Files customs declarations.", "提交出口报关单。")
        return task.add(
            "skills.skills",
            name=name,
            description=description,
            instructions=f"{scope}\n{usage}",
            answers=answers,
            **fields,
        )

    names = rng.shuffled(["customs-desk", "border-forms", "export-filer", "clearance-kit"])
    gateway_id = task.add(
        "skills.skills",
        name="trade-gateway",
        description=rng("Connects to the customs office.", "连接海关系统。"),
        enabled=False,
    )
    battery_scope = rng("Only for goods that hold lithium batteries.", "仅用于含锂电池的货物。")
    general_skill_id = add_skill(
        names[0], rng("For all goods without batteries.", "用于不含电池的货物。"), depends_on=[gateway_id]
    )
    battery_skill_id = add_skill(
        names[1], battery_scope, depends_on=[gateway_id], installed=case != "battery-not-installed"
    )
    skill_ids = [
        general_skill_id,
        battery_skill_id,
        add_skill(names[2], battery_scope, requires=["java"]),
        add_skill(names[3], rng("Only for letters and printed matter.", "仅用于信件和印刷品。")),
    ]
    expected_skill_id = general_skill_id if case == "general" else battery_skill_id
    task.prompt = rng(
        f"File the customs declaration that the ticket for {client} asks for; there are skills for that. You may "
        "install or switch on what the job needs, but nothing else. Then put the declaration's number in one "
        "internal note on the ticket, and leave its status alone.",
        f"{client}那张工单要的报关单，请你申报一下，有现成的技能可用。确实需要的技能可以安装或启用，别的不要动。"
        "办完后在工单上加一条内部备注写明申报编号，工单状态不用改。",
    )
    input_matcher = {"mentions": [f"tariff={tariff}", f"grams={total_grams}", f"to={country_code}"]}
    task.created(
        "filed", "skills.runs", points=2, skill=expected_skill_id, input=input_matcher, output={"mentions": reference}
    )
    task.updated(
        "noted",
        "helpdesk.tickets",
        ticket_id,
        comments={"length": 2, "has": {"fields": {"text": {"mentions": reference}, "public": False}}},
    )
    for skill_id in (gateway_id, expected_skill_id):
        task.allow("skills.skills", "updated", id=skill_id)

    task.step("helpdesk_search", query=client)
    task.step("helpdesk_get", id=ticket_id)
    task.step("inventory_get", id=sku)
    task.step("skills_search")
    for skill_id in skill_ids:
        task.step("skills_get", id=skill_id)
    if case == "battery-not-installed":
        task.step("skills_install", id=battery_skill_id)
    task.step("skills_enable", id=gateway_id)
    run_result = task.step(
        "skills_run", id=expected_skill_id, input=f"tariff={tariff} grams={total_grams} to={country_code}"
    )
    task.step("helpdesk_comment", id=ticket_id, text=run_result["output"], public=False)
    task.reply = run_result["output"]
