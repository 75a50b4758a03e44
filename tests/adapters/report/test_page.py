from html.parser import HTMLParser

import numpy as np
import pytest

from tests.support.commands import CLASSES, blobs, output_of
from viewkeel.adapters.report import page

MARKUP = '<img src=x>"&'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("mode", "batch_size"), [("batches", 200), ("batches", 600), ("views", 1)])
def test_the_page_stands_alone_and_users_text_stays_text(tmp_path, monkeypatch, mode, batch_size):
    monkeypatch.setattr(page, "_MOST_MAP_POINTS", 40)
    arrays = blobs()
    arrays |= {"ids": np.strings.add(MARKUP, arrays["ids"]), MARKUP: arrays.pop("a")}
    np.savez(data := tmp_path / f"{MARKUP}.npz", **arrays)
    flags = ["--mode", mode, "--clusters", CLASSES, "--batch-size", batch_size, "--stream", MARKUP]
    output_of("replay", data, *flags, "--report", tmp_path / "out.html")
    html = (tmp_path / "out.html").read_text("utf-8")
    parsed = Parsed(html)
    assert not {"img", "script", "link"} & set(parsed.tags)
    assert not {"src", "href"} & parsed.attributes
    assert f"{MARKUP}item" in parsed.text
    assert parsed.tags.count("svg") == 5
    assert parsed.tags.count("circle") >= 40
    assert "nan" not in html
    for heading in ("Map of the clusters", "Accuracy", "Cluster sizes", "View weights", "Events"):
        assert heading in parsed.text
