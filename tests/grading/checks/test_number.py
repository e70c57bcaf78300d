from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thrice.core import Blobs, Episode, GradingContext, Message, MessageEvent
from thrice.grading.checks import NumberCheck


def passes_number_check(reply, value, **fields):
    episode = Episode([MessageEvent(message=Message.of("assistant", reply), by="agent")], Blobs(Path()))
    return NumberCheck(value=value, **fields).compute_verdict(episode, GradingContext()).passed


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The total is **$1,234.50**.", 1234.5),
        ("It comes to EUR 1.234,50", 1234.5),
        ("1\u202f234 units", 1234),
        ("USD1234", 1234),
        ("A loss of −$40", -40),
        ("利润为-40元", -40),
        ("Growth was 12.5%.", 12.5),
        ("Growth was 12.5 percent.", 0.125),
        ("About $1.2 million", 1_200_000),
        ("合计１，２３４．５元", 1234.5),
        ("甲100，200是乙的", 200),
        ("共计 3.5 万元", 35_000),
        ("一共三千零五十元", 3050),
        ("大约一万五", 15_000),
        ("一共两项", 2),
        ("There are three invoices.", 3),
        ("120 + 80 + 45 = 245", 245),
        ("| 3 | 40 | 120 |", 120),
        ("On March 5, 2026, 12 people came.", 12),
        ("12 boxes or 144 pieces", 144),
    ],
)
def test_number_is_parsed_in_each_notation(reply, value):
    assert passes_number_check(reply, value)
    assert not passes_number_check(reply, value + 7)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("It is 1,234", 234),
        ("It is 42.5", 42),
        ("It is -42", 42),
        ("See INV-42", 42),
        ("Due 2026-03-12 at 10:30", 12),
        ("Due on 12 March", 12),
        ("3 月 12 日到期", 12),
        ("Steps:\n1. Look\n2. Leap", 2),
        ("One of them, 我看一下", 1),
        ("It is 41 or 42", 42),
        ("41 或 42", 42),
        ("41, 42, 43", 42),
        ("$41\n$42\n$43", 42),
        (" ".join(f"could be {number}." for number in range(30, 50)), 42),
        ("", 0),
    ],
)
def test_partial_numbers_dates_ids_and_candidate_lists_fail(reply, value):
    assert not passes_number_check(reply, value)


def test_label_selects_the_answer_from_a_long_calculation():
    calculation = "\n".join(f"Item {number} costs {number * 7}" for number in range(20))
    assert passes_number_check(f"{calculation}\nSubtotal: 9\n**Total**: 42", 42, label="total", at_most=1)
    assert not passes_number_check(f"{calculation}\nTotal: 50", 42, label="total")
    assert not passes_number_check("Total: 41. Total: 42. Total: 43.", 42, label="total")
    assert not passes_number_check("Total: 42 or 43", 42, label="total")


def test_the_larger_tolerance_applies():
    assert passes_number_check("104", 100, tolerance=1, relative=0.05)
    assert not passes_number_check("106", 100, tolerance=1, relative=0.05)


@given(st.integers(-(10**11), 10**11), st.sampled_from(["It is {:,.2f}.", "余额为{:.2f}元", "Total: {:,.2f} USD"]))
def test_formatted_amount_is_parsed_to_its_value(cents, template):
    assert passes_number_check(template.format(cents / 100), cents / 100)


@given(st.lists(st.integers(0, 99), min_size=3, unique=True), st.sampled_from([", ", " ", "\n", "、", " / ", "\n- "]))
def test_list_of_three_or_more_numbers_fails(numbers, separator):
    assert not any(passes_number_check(separator.join(map(str, numbers)), number) for number in numbers[:5])


@given(st.text("0123456789,.-%e万亿十一 \n第a"))
def test_arbitrary_text_does_not_raise(reply):
    assert not passes_number_check(reply, 0.123456789)
