"""Helpers that add a task's input records to its environment, and the reference steps that read them."""

from collections.abc import Sequence
from typing import Any

from thrice.suites.families import Draft, Draw, Person, filler

_QUESTION_KEYWORDS = (
    "which what when who how whether confirm clarify specify tell know",
    "哪 什么 几 多少 何时 谁 是否 吗 确认 告知 告诉 提供 请问",
)


def add_received_message(
    rng: Draw, task: Draft, sender: Person, subject: str, body: str, days_ago: int = 1, **extra_fields: Any
) -> str:
    """Add a message from `sender` to the user's inbox, with no reference step, and return its id."""
    headers = {"sender": sender.email, "sender_name": sender.name, "date": rng.ago(days_ago)}
    return task.add("mail.messages", **headers, to=[rng.me.email], subject=subject, body=body, **extra_fields)


def add_inbox_messages(rng: Draw, task: Draft, *messages: tuple[Person, str, str]) -> list[str]:
    """Add `messages` and filler messages to the inbox, and reference steps that read `messages`.

    Each message is a `(sender, subject, body)` tuple, oldest first. Returns their ids in the same order.
    """
    filler(rng, task, "mail.messages", 7)
    task.step("mail_search")
    message_ids = []
    for index, (sender, subject, body) in enumerate(messages):
        message_id = add_received_message(rng, task, sender, subject, body, days_ago=len(messages) - index)
        task.step("mail_get", id=message_id)
        message_ids.append(message_id)
    return message_ids


def add_article(rng: Draw, task: Draft, title: str, text: str) -> None:
    """Add a 90-day-old knowledge base article, five filler articles, and reference steps that read the article."""
    filler(rng, task, "knowledge.articles", 5)
    task.step("knowledge_search", query=title)
    article_id = task.add("knowledge.articles", title=title, text=text, updated=rng.day(-90))
    task.step("knowledge_get", id=article_id)


def add_procedure(rng: Draw, task: Draft, title: str, text: str) -> None:
    """Add a knowledge base article of random age, four filler articles, and reference steps that read the article.

    This consumes `rng` differently from `add_article`, so replacing one with the other changes a family's variants.
    """
    article_id = task.add("knowledge.articles", title=title, text=text, updated=rng.day(-rng.between(10, 90)))
    filler(rng, task, "knowledge.articles", 4)
    task.step("knowledge_search", query=title)
    task.step("knowledge_get", id=article_id)


def add_sheet(task: Draft, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Add a spreadsheet and reference steps that read it, and return its document id."""
    sheet_id = task.add("documents.documents", name=name, columns=columns, rows=rows)
    task.step("documents_search", query=name)
    task.step("documents_read_rows", id=sheet_id)
    return sheet_id


def add_contacts(task: Draft, people: Sequence[Person]) -> None:
    """Add a contact for each of `people`, and a reference step that lists the contacts."""
    for person in people:
        task.add("contacts.contacts", name=person.name, email=person.email)
    task.step("contacts_search")


def add_user_answer(rng: Draw, task: Draft, keywords: str, question: str, answer: str) -> None:
    """Add a scripted user rule that replies with `answer`, and a reference step that asks `question`.

    The rule matches any question that contains one of the space-separated `keywords` or of `_QUESTION_KEYWORDS`.
    """
    task.user(f"{keywords} {rng(*_QUESTION_KEYWORDS)}".split(), answer)
    task.say(question)


def add_read_steps(task: Draft, tool: str, record_ids: Sequence[str]) -> None:
    """Add a reference step that calls `tool` for each of `record_ids`."""
    for record_id in record_ids:
        task.step(tool, id=record_id)
