"""Distractor records that are unrelated to the task, so that the agent must search for the relevant ones."""

from collections.abc import Callable

from thrice.common import format_unknown_name
from thrice.core import Json
from thrice.suites.families._draft import Draft
from thrice.suites.families._draw import Draw, Person

_TOPICS = [
    (("Bike racks", "The racks move to the north door."), ("自行车棚", "车棚搬到北门了。")),
    (("Canteen survey", "Tell us which dishes to keep."), ("食堂问卷", "请选出你希望保留的菜品。")),
    (("Lost umbrella", "A green one was left at reception."), ("失物招领", "前台捡到一把绿色雨伞。")),
    (("Book club", "We are reading short stories next."), ("读书会", "下一期读短篇小说。")),
    (("Window cleaning", "Please keep the sills clear."), ("外窗清洗", "请不要在窗台上放东西。")),
    (("Plant watering", "The ferns need less than you think."), ("绿植养护", "蕨类不用浇太多水。")),
    (("Team photos", "The pictures from the picnic turned out well."), ("团建照片", "郊游的照片拍得不错。")),
    (("Recycling", "Batteries go in the red box."), ("垃圾分类", "废电池请放进红色箱子。")),
    (("Coffee machine", "It has been descaled and works again."), ("咖啡机", "已经除垢，可以正常使用。")),
    (("Running group", "All paces are welcome along the river."), ("跑步小组", "沿河慢跑，欢迎参加。")),
    (("Desk lamps", "Spare bulbs are in the hall cupboard."), ("台灯", "备用灯泡在走廊的柜子里。")),
    (("Language exchange", "Partners for Spanish are wanted."), ("外语角", "正在找练西班牙语的同伴。")),
    (("Fridge clear-out", "Unlabelled boxes get thrown away."), ("冰箱清理", "没写名字的饭盒会被清走。")),
    (("Chess ladder", "New players start at the bottom rung."), ("象棋擂台", "新选手从最低一级打起。")),
    (("Lift etiquette", "Let the trolleys go first."), ("电梯使用", "请让手推车先行。")),
    (("Lobby artwork", "The prints are by a local school."), ("大堂画展", "作品来自附近的一所学校。")),
]
_RECORD_BUILDERS: dict[str, Callable[[Draw, Person, str, str], Json]] = {
    "mail.messages": lambda rng, author, title, text: {
        "sender": author.email,
        "sender_name": author.name,
        "to": [rng.me.email],
        "subject": title,
        "body": text,
        "date": rng.ago(rng.between(1, 20)),
        "read": rng.chance(),
    },
    "todo.tasks": lambda rng, author, title, text: {"title": title, "notes": text},
    "notes.notes": lambda rng, author, title, text: {
        "title": title,
        "body": text,
        "created": rng.ago(rng.between(1, 60)),
    },
    "knowledge.articles": lambda rng, author, title, text: {"title": title, "text": text, "author": author.email},
    "documents.documents": lambda rng, author, title, text: {"name": title, "text": text, "owner": author.email},
    "helpdesk.tickets": lambda rng, author, title, text: {
        "subject": title,
        "description": text,
        "requester": author.email,
        "status": "closed",
        "created": rng.ago(rng.between(5, 60)),
    },
    "memory.facts": lambda rng, author, title, text: {
        "topic": title,
        "text": text,
        "saved": rng.ago(rng.between(1, 90)),
    },
}


def filler(rng: Draw, task: Draft, collection: str, count: int) -> None:
    """Add distractor records on general office topics. Their text contains no numbers, dates or work requests.

    Args:
        rng: The variant's random number generator.
        task: The task to add the records to.
        collection: The target collection, such as `mail.messages`.
        count: The number of records, at most 16.

    Raises:
        ValueError: `collection` is not supported, or `count` is above 16.
    """
    if collection not in _RECORD_BUILDERS:
        raise ValueError(format_unknown_name("collection with filler", collection, _RECORD_BUILDERS))
    build_record = _RECORD_BUILDERS[collection]
    authors = rng.people(2)
    for topic in rng.sample(_TOPICS, count):
        title, text = rng(*topic)
        task.add(collection, **build_record(rng, rng.pick(authors), title, text))
