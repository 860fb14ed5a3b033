import pytest

from tests.analysis.made_runs import invoke


@pytest.mark.parametrize(
    ("command", "flag", "wanted"),
    [
        ("sweep", "--seeds", "a count. Give one whole number."),
        ("plot", "--smooth", "a count. Give one whole number."),
        ("eval", "--episodes", "a count. Give one whole number."),
        ("eval", "--seed", "a whole number."),
        ("learn", "--num-envs", "a whole number."),
        ("learn", "--time-scale", "a number."),
    ],
)
def test_an_option_says_what_kind_of_number_it_wants(command, flag, wanted):
    result = invoke(command, flag, "1,2,3", "a")
    assert result.exit_code == 2
    assert f"'{flag}': '1,2,3' is not {wanted}" in result.stderr
