import json

import jsonschema
import msgspec
import pytest

from schemas.generate import FOLDER, MESSAGES, schema_of
from viewkeel.wire.decoding import decode


@pytest.mark.parametrize("name", MESSAGES)
def test_the_schema_is_current_and_fits_the_example_and_the_code(name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
    assert schema == schema_of(name), "run `make schemas`"
    example = (FOLDER / "examples" / f"{name}.json").read_bytes()
    jsonschema.validate(json.loads(example), schema)
    rewritten = msgspec.json.encode(msgspec.json.decode(example, type=MESSAGES[name]))
    assert json.loads(rewritten) == json.loads(example)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({}, schema)


@pytest.mark.parametrize("name", ["batch", "view"])
def test_the_input_examples_are_accepted(name):
    example = (FOLDER / "examples" / f"{name}.json").read_bytes()
    (rows,) = decode([example], "json", [0])
    assert list(rows.offsets) == [0, 0]
