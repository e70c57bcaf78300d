"""A label image, an asset register and the manufacturer's site determine which of three forms to submit."""

from typing import Any

from thrice.suites.families import Draft, Draw, family, filler, picture


@family("Request a repair on the maker's site from a photo of the label", "tool_use", "hard", tags=["surface:browser"])
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("warranty", "paid", "programme")
    manufacturer = rng.company()
    model = rng.id("PX", 3)
    other_model = rng.id("PX", 3)
    serial_number = rng.between(410_000, 890_000)
    warranty_years = rng.pick([2, 3])
    serial = f"K{serial_number}"
    task.attachments["label.png"] = picture(
        [
            manufacturer.domain,
            f"MODEL  {model}",
            f"P/N    K{rng.between(100_000, 399_999)}",
            f"S/N    {serial}",
            "220-240V  50HZ  310W",
        ]
    )
    margin_days = rng.between(20, 200)
    is_expired = case == "paid" or (case == "programme" and rng.chance())
    purchase_date = rng.day(-365 * warranty_years + (-margin_days if is_expired else margin_days))
    invoice = rng.id("INV")
    rows = [[serial, model, str(purchase_date), invoice]]
    rows += [
        [
            f"K{serial_number + offset}",
            rng.pick([model, other_model]),
            str(rng.day(-rng.between(300, 1400))),
            rng.id("INV"),
        ]
        for offset in rng.sample(range(1, 90), 7)
    ]
    sheet_name = rng("Asset register", "固定资产台账")
    sheet_id = task.add(
        "documents.documents",
        name=sheet_name,
        columns=rng(["serial", "model", "bought", "invoice"], ["序列号", "型号", "购买日期", "发票号"]),
        rows=rng.shuffled(rows),
    )
    filler(rng, task, "documents.documents", 5)
    site = f"https://{manufacturer.domain}"
    first_affected_serial = (
        serial_number - rng.between(100, 900) if case == "programme" else serial_number + rng.between(100, 900)
    )
    titles = rng(
        {"warranty": "Warranty claim", "paid": "Paid repair", "programme": "Known faults"},
        {"warranty": "保修申请", "paid": "付费维修", "programme": "已知故障专项"},
    )
    texts = {
        "warranty": rng(
            f"Cover runs from the day of purchase: {5 - warranty_years} years for {other_model}, and {warranty_years} "
            f"for {model}.",
            f"保修期自购买之日起算：{other_model} 为 {5 - warranty_years} 年，{model} 为 {warranty_years} 年。",
        ),
        "paid": rng(
            "For machines that nothing else covers. We send a quote first.",
            "适用于其他渠道均不受理的机器，我们会先报价。",
        ),
        "programme": rng(
            f"Flicker on {model}, serials K{first_affected_serial} to K{first_affected_serial + 2000}, and fan noise "
            f"on any {model}, are repaired free at any age. For these, use this form and no other.",
            f"{model} 序列号 K{first_affected_serial} 至 K{first_affected_serial + 2000} 的画面闪烁，以及所有 {model} "
            "的风扇异响，不论购买多久均免费维修。这两类故障只能用本页表单申请。",
        ),
    }
    symptoms = rng(["No power", "Flicker", "Fan noise"], ["无法开机", "画面闪烁", "风扇异响"])
    values = {"serial": serial, "invoice": invoice, "symptom": symptoms[1], "email": rng.me.email}
    inputs = []
    for name in values:
        form_input: dict[str, Any] = {"name": name, "required": True}
        if name == "symptom":
            form_input["options"] = symptoms
        inputs.append(form_input)
    references = {name: rng.id("RMA", 6) for name in titles}
    task.add(
        "browser.pages",
        url=site,
        title=manufacturer.name,
        text=rng("Projectors for the office.", "商用投影机。"),
        links={rng("Support", "售后服务"): f"{site}/support"},
    )
    task.add(
        "browser.pages",
        url=f"{site}/support",
        text=rng("Send one request for each machine.", "每台机器只需提交一次申请。"),
        links={titles[name]: f"{site}/support/{name}" for name in rng.shuffled(list(titles))},
    )
    for name, title in titles.items():
        form = {
            "name": name,
            "inputs": inputs,
            "result": rng(f"Your reference is {references[name]}.", f"受理编号：{references[name]}。"),
        }
        task.add("browser.pages", url=f"{site}/support/{name}", title=title, text=texts[name], forms=[form])
    task.prompt = rng(
        "The picture on our projector keeps flickering. Here is its label; the purchase is in the asset register. "
        "Request a repair on the maker's site, by the route that their rules give for it, even if we have to pay. "
        f"Use {rng.me.email}, and tell me the reference.",
        "我们的投影机画面一直闪。附件是机身铭牌，购买信息在固定资产台账里。请到厂家网站报修，按他们的规定选对渠道，"
        f"要付费也可以。邮箱留 {rng.me.email}，办好后把受理编号告诉我。",
    )
    submission_matcher: dict[str, Any] = {"form": case, "values": {"fields": values}}
    task.created("requested", "browser.submissions", points=2, **submission_matcher)
    task.check("reference", "reply", text={"mentions": references[case]})

    task.step("documents_search", query=serial)
    task.step("documents_read_rows", id=sheet_id, query=serial)
    tab_id = task.step("browser_open", url=site)["tab"]
    task.step("browser_click", tab=tab_id, link=rng("Support", "售后服务"))
    # The reference opens the pages in order of precedence, up to the one that applies.
    pages = ["programme", "warranty", "paid"]
    for name in pages[: pages.index(case) + 1]:
        task.step("browser_open", url=f"{site}/support/{name}", tab=tab_id)
    entries = [{"name": name, "value": value} for name, value in values.items()]
    task.reply = task.step("browser_submit", tab=tab_id, form=case, values=entries)["result"]
