import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from postwicket import toolspec
from postwicket.errors import Error

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("tool", toolspec.TOOLS.values())
def test_a_schema_is_plain_described_and_names_no_inbox(tool):
    schema = tool.parameters()
    jsonschema.Draft7Validator.check_schema(schema)
    assert all({"type", "description"} <= set(one) for one in schema["properties"].values())
    assert not any("inbox" in name for name in schema["properties"])
    assert "anyOf" not in json.dumps(schema) and tool.description()


def test_arguments_are_read_as_models_write_them():
    asked = toolspec.ListMessages.parse({"limit": "500", "unread_only": "false", "cursor": None})
    assert (asked.limit, asked.unread_only, asked.cursor) == (50, False, None)
    asked = toolspec.WaitForEmail.parse({"timeout_seconds": 300, "since": ""})
    assert (asked.timeout_seconds, asked.since) == (60, None)
    assert toolspec.LabelMessage.parse({"message_id": " m ", "add": "a, b"}).add == ["a", "b"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"bcc": "b@example.org"}, "bcc"),
        ({"text": "a\0"}, "U.0000"),
        ({"text": "\ud800"}, "text"),
        ({"to": None}, "to: Field required"),
    ],
)
def test_a_refusal_names_the_argument(extra, cause):
    with pytest.raises(Error, match=cause):
        toolspec.SendEmail.parse({"to": "a@example.org", "subject": "Hi", "text": "Hi"} | extra)


@given(st.data())
def test_any_arguments_are_either_read_or_refused_in_words(data):
    tool = data.draw(st.sampled_from(list(toolspec.TOOLS.values())))
    arguments = data.draw(
        st.dictionaries(st.sampled_from(list(tool.model_fields)), VALUES) | VALUES
    )
    try:
        assert isinstance(tool.parse(arguments), tool)
    except Error as error:
        assert f"{tool.name} takes" in error.message.encode().decode()
