"""Find services with a vulnerable dependency. Versions compare numerically, and only deployed releases count."""

import json

from thrice.suites.families import Draft, Draw, family

SERVICES = """accounts alerts archive billing catalog checkout exports gateway imports ledger mailer media orders
pricing reports search"""
SOLVER_COMMAND = """python3 - <<'END'
import csv, json
def flawed(needs):
    for name, package in needs.items():
        version = tuple(map(int, package["version"].split(".")))
        if name == LIBRARY and any(low <= version < fixed for low, fixed in RANGES) or flawed(package["needs"]):
            return True
    return False
live = {}
for row in sorted(csv.DictReader(open("deploys.csv")), key=lambda row: row["date"]):
    if row["environment"] == "production" and row["result"] == "ok":
        live[row["service"]] = row["release"]
found = [name for name, release in live.items() if flawed(json.load(open(f"locks/{name}/{release}.json"))["runtime"])]
json.dump(found, open("exposed.json", "w"))
END"""


def _draw_dependency_tree(rng: Draw, library: str, version: tuple[int, ...]) -> dict[str, object]:
    dependencies: dict[str, object] = {library: {"version": ".".join(map(str, version)), "needs": {}}}
    for parent in rng.sample(["webkit-lite", "formwork", "queuebird", "tabula-io"], rng.between(0, 2)):
        dependencies = {parent: {"version": f"2.{rng.between(0, 14)}.0", "needs": dependencies}}
    return dependencies | {f"{library}-types": {"version": f"{version[0]}.9.0", "needs": {}}}


@family("List the live services that a security advisory affects", "synthesis", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("backported", "fix-incomplete", "older-too")
    library = rng.pick(["yamlet", "zipwright", "imgsift"])
    advisory = rng.id("ADV")
    site = rng.company().domain
    major = rng.between(1, 24)
    affected_ranges = {
        "backported": [((major, 8, 0), (major, 9, 4)), ((major, 10, 0), (major, 11, 2))],
        "fix-incomplete": [((major, 8, 0), (major, 12, 0))],
        "older-too": [((major, 2, 0), (major, 11, 2))],
    }[case]
    revision = {
        "backported": rng(
            f"The fix is also in {major}.9.4 and later {major}.9 releases.",
            f"修复已回合到 {major}.9.4 及之后的 {major}.9 版本。",
        ),
        "fix-incomplete": rng(
            f"That fix was incomplete. The first safe release is {major}.12.0.",
            f"该修复并不完整，{major}.12.0 起才安全。",
        ),
        "older-too": rng(f"The flaw goes back further, to {major}.2.0.", f"漏洞引入得更早，从 {major}.2.0 起就存在。"),
    }[case]
    initial_text = rng(
        f"{library} is affected from {major}.8.0 on. Fixed in {major}.11.2.",
        f"{library} 自 {major}.8.0 起受影响，已在 {major}.11.2 修复。",
    )
    url = f"https://{site}/advisories/{advisory}"
    task.add(
        "web.pages",
        url=url,
        title=f"{advisory}: {library}",
        snippet=initial_text,
        text=initial_text + rng(f"\n\nUpdate, {rng.day(-1)}: ", f"\n\n{rng.day(-1)} 更新：") + revision,
    )
    task.add(
        "web.pages",
        url=f"https://{rng.company().domain}/blog",
        title=rng(f"What {advisory} means for you", f"{advisory} 解读"),
        text=initial_text + rng(f" Source: {url}", f"来源：{url}"),
        published=rng.day(-5),
    )
    versions = [
        (major, 1, 9),
        (major, 5, 0),
        (major, 8, 0),
        (major, 9, 3),
        (major, 9, 12),
        (major, 10, 1),
        (major, 11, 10),
        (major, 12, 0),
    ]
    deploys = []
    exposed_services = []
    for service, running_version in zip(SERVICES.split(), rng.shuffled(versions * 2), strict=True):
        outcomes = rng.pick([["ok", "ok", "staging"], ["ok", "failed", "staging"], ["ok", "ok", "failed"], ["ok"] * 3])
        live_index = max(index for index, outcome in enumerate(outcomes) if outcome == "ok")
        for index, outcome in enumerate(outcomes):
            release = rng.id("r", 4)
            lock = {
                "runtime": _draw_dependency_tree(
                    rng, library, running_version if index == live_index else rng.pick(versions)
                ),
                "development": _draw_dependency_tree(rng, library, rng.pick(versions)),
            }
            task.file(f"locks/{service}/{release}.json", json.dumps(lock, indent=1))
            status_columns = "staging,ok" if outcome == "staging" else f"production,{outcome}"
            deploys.append(f"{rng.day(10 * index - rng.between(25, 33))},{service},{release},{status_columns}")
        if any(low <= running_version < fixed for low, fixed in affected_ranges):
            exposed_services.append(service)
    task.file("deploys.csv", "\n".join(["date,service,release,environment,result", *rng.shuffled(deploys), ""]))
    task.extra["tools"] = ["read", "write", "glob", "grep", "exec"]
    task.prompt = rng(
        f"Which of our services does advisory {advisory} affect, as they run in production today? The workspace has "
        "the deploy log and each release's lock file. A failed deploy leaves the earlier release running, and "
        "development dependencies are not shipped. Write their names to exposed.json as a JSON list, and change no "
        "other file.",
        f"按今天生产环境实际运行的版本，安全公告 {advisory} "
        "影响我们哪些服务？工作区里有发布记录和每个版本的依赖锁文件。发布失败时仍运行之前的版本，开发依赖不会上线。"
        "请把服务名以 JSON 列表写入 exposed.json，其他文件不要改。",
    )
    task.check("exposed", "file", path="exposed.json", json={"set": exposed_services})

    task.step("web_search", query=advisory)
    task.step("web_fetch", url=url)
    task.step("read", path="deploys.csv")
    task.step("glob", pattern="locks/*/*")
    task.step("read", path=f"locks/{service}/{release}.json")
    task.step("exec", command=SOLVER_COMMAND.replace("LIBRARY", repr(library)).replace("RANGES", repr(affected_ranges)))
    task.reply = rng("The list is in exposed.json.", "名单已写入 exposed.json。")
