import pytest

from boostbench.analysis.wording import difference, figure, sentence_case


@pytest.mark.parametrize(
    "text",
    ["scikit-learn's sampling", "gbm has no bins", "max_leaves", "n.trees is unknown", "rsm=0.5"],
)
def test_a_name_keeps_its_case_at_the_start_of_a_sentence(text):
    assert sentence_case(text) == text


def test_other_words_take_a_capital():
    assert sentence_case("only max_leaves is set. So") == "Only max_leaves is set. So"
    assert sentence_case("") == ""


def test_figures_of_any_size_stay_short():
    assert [figure(each) for each in (1234.56, 2e-5, -1.5e-200, 3e300)] == [
        "1,235", "0.00002000", "−1.500e−200", "3.000e+300",
    ]  # fmt: skip
    assert [difference(each, like=1e-200) for each in (0, 2e-203)] == ["0", "+2.000e−203"]
