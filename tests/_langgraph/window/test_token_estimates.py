"""Token estimates in every script."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately

from langmem_plus._core.text import chars_for, tokens
from langmem_plus._langgraph.window.tokens import count_tokens

ENGLISH = "The meeting about next quarter's budget was moved to the large room on the third floor."
CHINESE = "下个季度的预算会议改到了三楼的大会议室，请大家提前准备好各自部门的材料和数据。"
KOREAN = "다음 분기 예산 회의는 삼층 대회의실로 옮겨졌으니 각 부서 자료를 미리 준비해 주세요. "


def test_ascii_is_counted_as_langchain_counts_it():
    messages = [HumanMessage(ENGLISH), AIMessage("", tool_calls=[{"name": "note", "args": {"a": ENGLISH}, "id": "c"}])]
    assert count_tokens(messages) == count_tokens_approximately(messages)


@pytest.mark.parametrize(("text", "chars_per_real_token"), [(CHINESE, 1.50), (KOREAN, 1.58)])  # by o200k_base
def test_the_estimate_is_not_under_a_real_tokenizers_count(text, chars_per_real_token):
    assert tokens(text) >= len(text) / chars_per_real_token


@pytest.mark.parametrize(("character", "cost"), [("a", 25), ("ж", 50), ("ع", 50), ("क", 100), ("ก", 100), ("🎻", 250)])
def test_a_character_costs_more_the_more_bytes_it_takes(character, cost):
    assert tokens(character * 100) == cost


def test_a_lone_surrogate_is_counted():
    assert tokens("\ud800") == 1


@pytest.mark.parametrize(
    "message",
    [
        HumanMessage(CHINESE * 10),
        HumanMessage([{"type": "text", "text": CHINESE * 10}]),
        AIMessage("", tool_calls=[{"name": "note", "args": {"text": CHINESE * 10}, "id": "c"}]),
        AIMessage([{"type": "tool_use", "name": "note", "input": {"text": CHINESE * 10}, "id": "c"}]),
    ],
)
def test_every_part_of_a_message_is_priced_by_its_script(message):
    assert count_tokens([message]) >= tokens(CHINESE * 10)


@pytest.mark.parametrize("sample", [ENGLISH, CHINESE, KOREAN])
def test_chars_for_undoes_the_estimate(sample):
    text = sample * 100
    assert tokens(text[: chars_for(500, sample)]) == pytest.approx(500, abs=5)


def test_without_a_sample_text_is_taken_for_ascii():
    assert chars_for(10, "") == 40
