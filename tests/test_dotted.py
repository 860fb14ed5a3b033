from etude.text.dotted import changes, flatten


def test_a_list_is_one_value_unless_it_holds_sections():
    assert flatten({"a": {"b": [1, 2], "c": [{"d": 3}, 4]}}) == {"a.b": [1, 2], "a.c.0.d": 3, "a.c.1": 4}
    assert flatten({"a": {"b": {"c": 1}}}, "/") == {"a/b/c": 1}


def test_a_change_may_be_on_one_side_only():
    assert changes({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}, "d": 3}) == {"a.c": (2, None), "d": (None, 3)}
