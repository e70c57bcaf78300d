import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from thrice.grading.checks import Match, get_by_path

CASES = [
    ("Pay rent", ["pay  RENT ", "Ｐａｙ rent", "**Pay** rent"], ["Pay rent now", None, ["Pay rent"]]),
    (1, [1, 1.0], [True, "1"]),
    (False, [False], [0, None, "false"]),
    (None, [None], ["", 0]),
    ([], [[]], [None, [1]]),
    (["a", "b"], [["A", "b"]], [["b", "a"], ["a"]]),
    ({"equals": {"a": 1}}, [{"a": 1}], [{"a": 1, "b": 2}]),
    ({"exactly": "Ab"}, ["Ab"], ["ab", "Ab "]),
    ({"contains": ["a b", 42]}, ["xA\n b 142", ["a b", {"n": 42}]], ["a b", None]),
    ({"contains": "总计:5"}, ["总计：５"], ["总计"]),
    ({"mentions": "INV-10"}, ["see inv‑10.", "发票INV-10已付", "INV-104, INV-10"], ["INV-104", "XINV-10"]),
    ({"excludes": ["x", "y"]}, ["abc", None], ["aY", ["x"]]),
    ({"regex": r"^po-\d+$"}, ["PO-12"], ["PO-12a", None]),
    ({"number": 1200, "tolerance": 0.5}, [1200.5, "$1,200.00", "１，２００元"], [1201, "1200 or 1300", True, None]),
    ({"instant": "2026-03-02T09:00+08:00"}, ["2026-03-02T01:00Z", "2026-03-02 09:00"], ["2026-03-02T09:00Z", "x", 1]),
    ({"min": 0, "max": 5}, [0, 5, "3"], [-1, 6, None, "many", True]),
    ({"max": "2026-03-02T09:00Z"}, ["2026-03-02T16:00+08:00"], ["2026-03-02T09:01Z", None]),
    ({"type": "Integer"}, [3], [3.5, True, "3"]),
    ({"absent": False}, [0, ""], [None]),
    ({"length": {"max": 2}}, ["ab", [], {"a": 1}], ["abc", 1, None]),
    ({"set": [{"contains": "a"}, "ab"]}, [["ab", "ac"], ["ac", "ab"]], [["ab"], ["ac", "ac"], ["ab", "ab", "ab"]]),
    ({"set": []}, [[]], [[1], None]),
    ({"has": "a@x"}, [["b", "A@x"]], [["aa@x"], "a@x", []]),
    ({"each": {"min": 1}}, [[], [1, 2]], [[1, 0], None]),
    ({"fields": {"a.0": 1, "b": None}}, [{"a": [1], "c": 2}], [{"a": [2]}, {"a": [1], "b": 1}, "a"]),
    ({"one_of": ["a", None]}, ["a", None], ["b"]),
    ({"all_of": [{"regex": "a"}, {"regex": "b"}], "not": "ab"}, ["ba"], ["ab", "a"]),
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=2), children, max_size=3),
    max_leaves=6,
)
MATCHES = [Match.model_validate(specification) for specification, _, _ in CASES]


@pytest.mark.parametrize(("specification", "matching_values", "other_values"), CASES, ids=str)
def test_condition_accepts_only_matching_values(specification, matching_values, other_values):
    match = Match.model_validate(specification)
    assert [value for value in (*matching_values, *other_values) if match.matches(value)] == matching_values


@given(JSON_VALUES)
def test_mismatch_is_described_exactly_when_a_value_does_not_match(value):
    for match in MATCHES:
        assert match.matches(value) == (match.describe_mismatch(value, "it") is None)
        assert match.describe_mismatch(value, "it") != ""


@given(st.permutations([1, 1, "a", None, [2]]))
def test_set_ignores_item_order(items):
    assert Match.model_validate({"set": [1, 1, "a", None, [2]]}).matches(items)


def test_mismatch_names_the_path_and_both_values():
    match = Match.model_validate({"fields": {"total": {"number": 5, "tolerance": 0.1}}})
    assert match.describe_mismatch({"total": 7}, "out.json") == "out.json.total: expected 5 ± 0.1, got 7"


@pytest.mark.parametrize(
    ("specification", "cause"),
    [
        ({}, "no condition"),
        ({"contains": []}, "no condition"),
        ({"contains": " "}, "matches every text"),
        ({"contain": "a"}, "Extra inputs"),
        ({"tolerance": 1}, "requires `number`"),
        ({"regex": "(?=a)"}, "RE2"),
        ({"instant": "2026-03-02T09:00"}, "timezone"),
    ],
)
def test_invalid_match_is_rejected(specification, cause):
    with pytest.raises(ValidationError, match=cause):
        Match.model_validate(specification)


def test_regex_does_not_backtrack_catastrophically():
    assert not Match(regex="^(a+)+$").matches("a" * 100_000 + "!")


def test_paths_resolve_indexes_literal_keys_and_unions():
    value = {"to": ["a"], "cc": ["b"], "subject": "c", "x.y": 1}
    assert [get_by_path(value, path) for path in ("to.-1", "to.1", "x.y", "to+cc+bcc+subject")] == [
        "a",
        None,
        1,
        ["a", "b", "c"],
    ]
