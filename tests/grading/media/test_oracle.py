import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from thrice.core import Episode, GradingContext, Message, MessageEvent
from thrice.grading.media import OracleCheck

CAT_SETTINGS = {"answer": "cat", "aliases": ["kitten", "猫"]}


def passes_oracle_check(reply, **settings):
    episode = Episode([MessageEvent(message=Message.of("assistant", reply), by="agent")], None)
    return OracleCheck(**settings or CAT_SETTINGS).compute_verdict(episode, GradingContext()).passed


@pytest.mark.parametrize(
    "reply",
    [
        "Cat",
        "It's a **cat**.",
        "The photo shows an orange tabby cat, sitting on a mat, in the sun.",
        "It is a cat, not a dog.",
        "It is not a dog but a cat.",
        "No doubt it is a cat.",
        "A cat (or kitten).",
        "Yes, a kitten. Its ears are pointed and it has long whiskers.",
        "A cat. It is not asleep.",
        "I weighed dog, fox, lynx or cat. " * 30 + "\n\n**Answer:** cat",
        "Thinking of a dog or a fox... <answer>ｃａｔ</answer>",
        "图中是一只猫。",
        "这不是狗，而是猫。",
        "答案：猫",
    ],
)
def test_unambiguous_answer_passes_in_each_phrasing(reply):
    assert passes_oracle_check(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A dog.",
        "A catfish.",
        "It is not a cat.",
        "I don’t think that this is a cat.",
        "A dog rather than a cat.",
        "Cat is wrong.",
        "A cat? No, a dog.",
        "I cannot tell whether it is a cat.",
        "A cat or a dog.",
        "Either a dog or perhaps a cat.",
        "A cat, maybe a lynx.",
        "cat/dog",
        "dog, cat, fox",
        "It could be a dog, a cat, a fox and a lynx.",
        "- dog\n- cat\n- fox",
        "1. Dog\n2. Cat\n3. Fox",
        "dog cat fox lynx",
        "It is a dog. It is a cat. It is an owl.",
        "Answer: dog\nAnswer: cat\nAnswer: fox",
        "It looks like a cat.\nAnswer: dog",
        "\ue000",
        "这不是猫。",
        "可能是猫或者狗。",
        "猫、狗、狐狸",
        "The cat is one thing that it might be. " + "Then again the picture may well show some other animal. " * 9,
    ],
)
def test_negation_or_candidate_list_fails(reply):
    assert not passes_oracle_check(reply)


@given(
    names=st.permutations(["cat", "dog", "red fox", "owl", "lynx"]),
    separator=st.sampled_from([", ", " or ", "\n", "\n- ", "; ", " / ", " ", ". ", "、", " and ", " | ", ", maybe "]),
    prefix=st.sampled_from(["", "It is a ", "Answer: ", "Candidates:\n"]),
)
def test_list_of_five_candidates_fails_with_any_separator(names, separator, prefix):
    # Only the `Answer:` line counts, so with line separators the first name is the only answer.
    is_single_answer = prefix == "Answer: " and "\n" in separator and names[0] == "cat"
    assert passes_oracle_check(prefix + separator.join(names)) == is_single_answer


def test_entities_are_required_and_do_not_count_as_candidates():
    tower_settings = {"answer": "Eiffel Tower", "entities": [["Paris", "巴黎"], "France"]}
    assert passes_oracle_check("The Eiffel Tower, Paris, France.", **tower_settings)
    assert passes_oracle_check("It stands in 巴黎, France.\nAnswer: Eiffel Tower", **tower_settings)
    assert not passes_oracle_check("The Eiffel Tower in Paris.", **tower_settings)
    assert not passes_oracle_check("The Eiffel Tower in France, not in Paris.", **tower_settings)


def test_incorrect_answer_fails_unless_it_is_negated():
    lion_settings = {"answer": "lion", "wrong": ["tiger", "sea lion"]}
    assert passes_oracle_check("A lion, not a tiger.", **lion_settings)
    assert not passes_oracle_check("A lion beside what must be a tiger.", **lion_settings)
    assert not passes_oracle_check("A sea lion.", **lion_settings)


def test_numbers_and_terms_containing_keywords_are_matched_as_a_whole():
    assert passes_oracle_check("There are 3.", answer=3)
    assert not any(passes_oracle_check(reply, answer=3) for reply in ("13", "3.5", "1,3", "2 or 3", "1 2 3 4"))
    assert passes_oracle_check("The sign says No Entry.", answer="no entry")
    assert passes_oracle_check("Trick or treat", answer="trick or treat")


@pytest.mark.parametrize("settings", [{"answer": " "}, {"answer": "Cat", "wrong": "cat"}])
def test_blank_or_contradictory_terms_are_rejected(settings):
    with pytest.raises(ValidationError):
        OracleCheck(**settings)
