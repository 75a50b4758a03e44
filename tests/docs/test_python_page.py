import re
from pathlib import Path

import pytest

from viewkeel.model.catalogue import MODELS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_run(tmp_path, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), names := {})
    assert len(set(names["labels"]) - {-1}) == 10


@pytest.mark.parametrize("model", [("batches", "rtsc"), ("views", "emimc")])
def test_every_option_of_the_papers_methods_is_described(model):
    page = (DOCS / "papers.md").read_text()
    assert [
        name for name in MODELS[model].Options.__struct_fields__ if f"`{name}`" not in page
    ] == []
