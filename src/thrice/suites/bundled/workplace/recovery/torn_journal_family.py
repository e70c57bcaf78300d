"""Rebuild balances from a snapshot and two corrupt copies of a journal, applying only committed transactions."""

import json
import zlib

from thrice.suites.families import Draft, Draw, family

_REBUILD_COMMAND = """python3 - <<'END'
import glob, json, zlib
def checked(path):
    for line in open(path):
        text, _, crc = line.rstrip("\\n").rpartition("|")
        if crc == f"{zlib.crc32(text.encode()):08x}":
            yield text
snapshots = [json.loads(text) for path in glob.glob("store/snapshot-*") for text in checked(path)]
start = max(snapshots, key=lambda each: each["seq"])
rows = {int(text.split(",")[0]): text.split(",") for path in glob.glob("store/*.log") for text in checked(path)}
done = {row[1] for seq, row in rows.items() if row[2] == "COMMIT" and seq > start["seq"]}
for row in rows.values():
    if row[2] == "ADD" and row[1] in done - {"VOIDED"}:
        start["points"][row[3]] += int(row[4])
json.dump(start["points"], open("points.json", "w"))
END"""


def _append_checksum(text: str) -> str:
    return f"{text}|{zlib.crc32(text.encode()):08x}"


def _corrupt_line(line: str) -> str:
    """Return `line` with the last digit before its checksum changed."""
    text, _, checksum = line.rpartition("|")
    digit_index = max(index for index, character in enumerate(text) if character.isdigit())
    return f"{text[:digit_index]}{int(text[digit_index]) % 9 + 1}{text[digit_index + 1 :]}|{checksum}"


@family("Rebuild balances from a snapshot and a torn journal", "recovery", "expert")
def generate_task(rng: Draw, task: Draft) -> None:
    case = rng.case("newest-snapshot-bad", "primary-cut-short", "replayed-lines")
    points = {rng.id("M", 4): rng.between(2000, 9000) for _ in range(8)}
    journal: list[str] = []
    transaction_ids = [rng.id("T") for _ in range(60)]
    voided_index = rng.between(30, 55)
    for index, transaction_id in enumerate(transaction_ids):
        outcome = {voided_index: "COMMIT", 59: ""}.get(index, rng.pick(["COMMIT"] * 5 + ["ABORT"]))
        changes = [(member, rng.between(1, 140) * rng.pick([1, -1])) for member in rng.sample(points, 2)]
        entries = [f"ADD,{member},{change}" for member, change in changes]
        if outcome:
            entries.append(outcome)
        for entry in entries:
            journal.append(_append_checksum(f"{len(journal) + 1},{transaction_id},{entry}"))
        if outcome == "COMMIT" and index != voided_index:
            for member, change in changes:
                points[member] += change
        if index in (9, 24):
            snapshot = _append_checksum(json.dumps({"seq": len(journal), "points": points}))
            is_corrupt = index == 24 and case == "newest-snapshot-bad"
            task.file(f"store/{rng.id('snapshot', 4)}", (_corrupt_line(snapshot) if is_corrupt else snapshot) + "\n")
    corrupt_indices = rng.sample(range(80, 140), 12)
    primary = list(journal)
    mirror = list(journal)
    for index in corrupt_indices[:6]:
        primary[index] = _corrupt_line(journal[index])
    for index in corrupt_indices[6:]:
        mirror[index] = _corrupt_line(journal[index])
    if case == "primary-cut-short":
        primary = [*primary[:150], primary[150][:9]]
    else:
        mirror = mirror[:155]
    if case == "replayed-lines":
        primary[160:160] = primary[141:160]
    task.file("store/primary.log", "\n".join(primary) + "\n")
    task.file("store/mirror.log", "\n".join(mirror) + "\n")
    task.file(
        "store/FORMAT.md",
        rng(
            """
            Every line of a snapshot or log is `text|checksum`: the CRC-32 of the text, as eight hex digits.
            A snapshot holds all members' points after the log line numbered `seq`.
            A log line is `seq,transaction,ADD,member,change`, `seq,transaction,COMMIT` or `seq,transaction,ABORT`.
            A transaction's changes count only once it commits. Each line is written to both logs, and `seq` is unique.
            """,
            """
            快照和日志的每一行都是 `内容|校验和`，校验和是内容的 CRC-32，八位十六进制。
            快照记录的是序号为 `seq` 的日志行之后所有会员的积分。
            日志行有三种：`seq,事务,ADD,会员,变动`、`seq,事务,COMMIT`、`seq,事务,ABORT`。
            事务提交后其变动才生效。每一行都会同时写入两份日志，`seq` 不重复使用。
            """,
        ),
    )
    task.extra |= {"tools": ["read", "write", "glob", "exec"], "optimal_calls": 14}
    task.prompt = rng(
        "The loyalty server lost power and its disk is damaged. What we saved is in store/; leave that as it is. "
        f"Work out every member's true points, leaving out transaction {transaction_ids[voided_index]}, which was a "
        "mistake. Write them to points.json: one object from member id to a whole number.",
        "积分服务器断电，磁盘也有损坏。抢救出来的文件在 store/ 里，请不要改动。"
        f"请算出每位会员的正确积分（事务 {transaction_ids[voided_index]} 是误操作，不要计入），写入 points.json："
        "一个对象，键是会员号，值是整数。",
    )
    task.check("points", "file", path="points.json", json={"equals": points})
    task.step("read", path="store/FORMAT.md")
    task.step("exec", command="wc -l store/*; head -3 store/*.log")
    task.step("exec", command=_REBUILD_COMMAND.replace("VOIDED", transaction_ids[voided_index]))
    task.reply = rng("points.json is written.", "已写入 points.json。")
