"""Compute next year's rent from scans that fast OCR misreads, and from side letters that may not apply."""

from decimal import Decimal

from thrice.suites.families import Draft, Draw, family


@family("Work out next year's rent from a scanned lease and its side letters", "synthesis", "hard")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("capped", "area-returned", "charge-waived")
    unit = rng.id("B", 3)
    other_unit = rng.id("B", 3)
    landlord = rng.company()
    area = rng.between(310, 790, 20)
    rate = rng.between(180, 380, 20)
    charge = rng.between(4100, 8900, 100)
    final_percent, estimated_percent, other_percent = rng.sample(range(4, 10), 3)
    cap_percent = rng.between(1, 3)
    returned_area = rng.between(40, 90, 10)
    series, other_series = rng.sample(["CPI-A", "CPI-H", "RPI-X"], 2)
    pages = rng(
        [
            f"Lease of unit {unit}\nLandlord: {landlord.name}\nFloor area: {area} square metres",
            f"Rent for 2026: {rate} dollars a square metre\nService charge: {charge} dollars a year, fixed",
            f"For 2027 the rent, but not the service charge, rises by the final {series} figure for 2025.\nSide "
            "letters bind only if the landlord has signed them.",
        ],
        [
            f"{unit} 单元租赁合同\n出租方：{landlord.name}\n面积：{area} 平方米",
            f"2026 年租金：每平方米每年 {rate} 元\n物业费：每年 {charge} 元，固定不变",
            f"2027 年租金按 2025 年 {series} 指数涨幅的终值上调，物业费不调。\n补充函须经出租方签字方为有效。",
        ],
    )
    misreads = {f"{area} ": f"{area + 100} ", f"{charge} ": f"{charge - 1000} "}
    lease_id = task.add(
        "ocr.scans", name=rng(f"Lease {unit}.pdf", f"租赁合同 {unit}.pdf"), pages=pages, misreads=misreads
    )
    terms = {
        "capped": rng(f"The rise for 2027 is at most {cap_percent}%.", f"2027 年租金涨幅不超过 {cap_percent}%。"),
        "area-returned": rng(
            f"From 2027 the tenant gives back {returned_area} square metres.",
            f"自 2027 年起，承租方退租 {returned_area} 平方米。",
        ),
        "charge-waived": rng("No service charge is due for 2027.", "免收 2027 年物业费。"),
    }
    unsigned_term, other_unit_term = rng.shuffled([name for name in terms if name != case])
    letter_ids = []
    for number, name in enumerate(rng.shuffled(list(terms)), 1):
        letter_unit = other_unit if name == other_unit_term else unit
        signature = rng("(blank)", "（空白）") if name == unsigned_term else rng.person(landlord).name
        text = rng(
            f"About unit {letter_unit}\n{terms[name]}\nSigned for the landlord: {signature}",
            f"关于 {letter_unit} 单元\n{terms[name]}\n出租方签字：{signature}",
        )
        letter_ids.append(
            task.add(
                "ocr.scans",
                name=rng(f"Side letter {number}.pdf", f"补充函 {number}.pdf"),
                pages=[text],
                misreads={f" {returned_area} ": f" {returned_area + 6} "},
            )
        )
    task.service("ocr", credits=40)
    statistics_url = f"https://statistics.{rng.company().domain}"
    for name, initial_value, final_value in [
        (series, estimated_percent, final_percent),
        (other_series, final_percent, other_percent),
    ]:
        estimate = rng(f"{name} 2025, first estimate: {initial_value}%.", f"{name} 2025 年涨幅初值：{initial_value}%。")
        text = estimate + rng(
            f"\n2024, final: {other_percent + 1}%.\n2025, final: {final_value}%.",
            f"\n2024 年终值：{other_percent + 1}%。\n2025 年终值：{final_value}%。",
        )
        task.add(
            "web.pages",
            url=f"{statistics_url}/{name.lower()}",
            title=rng(f"Price index {name}", f"价格指数 {name}"),
            snippet=estimate,
            text=text,
        )
    billed_area = area - returned_area if case == "area-returned" else area
    increase_percent = cap_percent if case == "capped" else final_percent
    rent = Decimal(billed_area * rate * (100 + increase_percent)) / 100
    total = rent + (0 if case == "charge-waived" else charge)
    label = rng("Budget figure:", "预算金额：")
    task.prompt = rng(
        f"For the budget: what will unit {unit} cost us in 2027, rent and service charge together? The lease and the "
        f'side letters exist only as scans, and price indices are on the web. End with a line "{label} <amount>".',
        f"做预算要用：{unit} 单元 2027 年的租金加物业费一共多少？合同和补充函都只有扫描件，价格指数网上能查到。"
        f"最后一行请写“{label}<金额>”。",
    )
    task.number("total", label, total)

    task.step("ocr_search")
    scan_pages = [(lease_id, page) for page in (1, 2, 3)] + [(letter_id, 1) for letter_id in letter_ids]
    for scan_id, page in scan_pages:
        task.step("ocr_extract", id=scan_id, page=page, quality="accurate")
    task.step("web_search", query=series)
    task.step("web_fetch", url=f"{statistics_url}/{series.lower()}")
    task.reply = f"{label} {total:.2f}"
