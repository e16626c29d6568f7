import json

import pytest

from langmem_plus._extraction.schema import ProposedFact, TypedFact, describe_fields, reply_schema


@pytest.mark.parametrize("form", [ProposedFact, TypedFact])
def test_the_schema_suits_providers_strict_modes(form):
    schema = reply_schema(form)
    fact = schema["properties"]["facts"]["items"]
    assert fact["required"] == list(form.model_fields)
    assert fact["additionalProperties"] is False
    assert all("type" in field for field in fact["properties"].values())
    assert "$ref" not in json.dumps(schema)


def test_the_prompt_describes_every_field():
    assert "None" not in describe_fields()
