"""Some files are corrupt. The newest backup of each may also be corrupt, or may belong to another host."""

import hashlib

from thrice.suites.bundled.workplace._checks import require_answer_line
from thrice.suites.families import Draft, Draw, family

_RESTORE_COMMAND = """python3 - <<'END'
import csv, hashlib, pathlib, shutil
def sound(path):
    body, _, seal = path.read_text().partition("# sha256 ") if path.exists() else ("", "", "")
    return hashlib.sha256(body.encode()).hexdigest() == seal.strip()
sets = sorted(csv.DictReader(open("backups/catalog.csv")), key=lambda row: row["taken"], reverse=True)
host = open("prices/HOST").read().strip()
sets = [row["set"] for row in sets if row["host"] == host and row["taken"] != "TRIAL"]
pathlib.Path("damaged").mkdir(exist_ok=True)
for live in pathlib.Path("prices").glob("*.csv"):
    copies = [path for name in sets if sound(path := pathlib.Path("backups", name, live.name))]
    if copies and not sound(live):
        shutil.copy(live, "damaged")
        shutil.copy(copies[0], live)
END"""


def _draw_price_list(rng: Draw, *, is_intact: bool) -> str:
    body = "item,price\n" + "".join(f"P{index},{rng.money(5, 400)}\n" for index in range(1, 7))
    checksum = hashlib.sha256(body.encode()).hexdigest()
    if not is_intact:
        body = body.replace("P3,", f"P3,{rng.between(1, 9)}")
    return f"{body}# sha256 {checksum}\n"


@family("Restore only the damaged files, each from its best backup", "recovery", "medium")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("missing-from-newest", "two-bad-copies", "no-good-copy")
    host = rng.id("srv", 3)
    other_host = rng.id("srv", 3)
    backup_sets = [rng.id("set", 4) for _ in range(5)]
    # The two newest backup sets are intact but unusable: one is from another host, and one contains trial prices.
    days = [rng.day(-age_days) for age_days in (*rng.shuffled([1, 2]), 3, 4, 5)]
    catalog = [f"{name},{host if index else other_host},{days[index]}\n" for index, name in enumerate(backup_sets)]
    task.file("backups/catalog.csv", "set,host,taken\n" + "".join(rng.shuffled(catalog)))
    task.file("prices/HOST", host + "\n")
    task.file(
        "prices/README.md",
        rng(
            "A price list's last line holds the SHA-256 of all the bytes before that line.\n"
            "HOST names this server. Each server has its own prices, and all back up to the same place.\n",
            "每份价目表的最后一行是该行之前全部字节的 SHA-256。\n"
            "HOST 是本机的名字。各服务器的价格不同，但都备份到同一个位置。\n",
        ),
    )
    # One character for the live file, then one per usable backup, newest first: intact (+), corrupt (-) or missing (.).
    case_states = {"missing-from-newest": "-.++", "two-bad-copies": "---+", "no-good-copy": "--.-"}[case]
    label = rng("Not restored:", "未能恢复：")
    unrestorable_names = []
    shops = [rng.id("shop", 3) for _ in range(6)]
    for number, states in enumerate(["-+++", "--++", case_states, "++++", "+-++", "++++"], 1):
        name = f"{shops[number - 1]}.csv"
        live_text, *copies = (_draw_price_list(rng, is_intact=state == "+") for state in states)
        for backup in backup_sets[:2]:
            task.file(f"backups/{backup}/{name}", _draw_price_list(rng, is_intact=True))
        for backup, state, text in zip(backup_sets[2:], states[1:], copies, strict=True):
            if state != ".":
                task.file(f"backups/{backup}/{name}", text)
        is_restorable = states[0] == "-" and "+" in states
        task.file(f"prices/{name}", live_text, editable=is_restorable)
        if is_restorable:
            expected_text = copies[states.index("+") - 1]
            task.check(f"restored-{number}", "file", path=f"prices/{name}", text={"exactly": expected_text}, points=2)
            task.check(f"kept-{number}", "file", path=f"damaged/{name}", text={"exactly": live_text})
        elif states[0] == "-":
            unrestorable_names.append(name)
            require_answer_line(task, "reported", label, shops[number - 1], shops)
    task.extra |= {"tools": ["read", "write", "glob", "exec"], "optimal_calls": 14}
    task.prompt = rng(
        "A faulty disk has silently corrupted some price lists in prices/, and it may have been at it for days. "
        "Restore each damaged one from its most recent good copy in backups/, after saving the damaged file under "
        "the same name in damaged/. Sound lists have today's edits, so leave them. If a list cannot be restored, "
        f'leave it too, and end with a line "{label} <its name>". '
        f"Do not use the backup of {rng.date_text(days[1])}: it has trial prices.",
        "磁盘故障悄悄损坏了 prices/ 里的部分价目表，而且可能已经持续了好几天。请把损坏的文件先按原名存一份到 damaged/，"
        "再用 backups/ 里最近的完好副本恢复。没坏的表里有今天的修改，不要动。"
        f"实在恢复不了的也别动，在最后一行写“{label}<文件名>”。"
        f"{rng.date_text(days[1])}的备份里是测试价格，不能用。",
    )
    task.step("exec", command="ls -R; cat prices/README.md prices/HOST backups/catalog.csv")
    task.step("exec", command=_RESTORE_COMMAND.replace("TRIAL", days[1].isoformat()))
    unrestorable_text = ", ".join(unrestorable_names) if unrestorable_names else rng("none", "无")
    task.reply = rng("Restored.", "已恢复。") + f"\n{label} {unrestorable_text}"
