import pytest

from boostbench.analysis.wording import sentence_case


@pytest.mark.parametrize(
    "text",
    ["scikit-learn's sampling", "gbm has no bins", "max_leaves", "n.trees is unknown", "rsm=0.5"],
)
def test_a_name_keeps_its_case_at_the_start_of_a_sentence(text):
    assert sentence_case(text) == text


def test_other_words_take_a_capital():
    assert sentence_case("only max_leaves is set. So") == "Only max_leaves is set. So"
    assert sentence_case("") == ""
