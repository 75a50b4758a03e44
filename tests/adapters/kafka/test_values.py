"""Values reach a model with the meaning and the detail that they were sent with."""

import json

import numpy as np
import pytest
from scipy import sparse

from tests.support.commands import output_of
from tests.support.far import far_view
from tests.support.items import CLUSTERS, cut, truth, views
from tests.support.topics import batch_message
from viewkeel import BatchClusterer
from viewkeel.client import StreamProducer
from viewkeel.scoring import accuracy

IDS = range(300)
METHODS = {"batches": ("auto", "rtsc"), "views": ("auto", "emimc")}


def column(outputs, name):
    """In the order of the ids."""
    pairs = [pair for o in outputs for pair in zip(o["ids"], o[name], strict=True)]
    return np.array([value for _, value in sorted(pairs)])


def message_of(mode, ids, array):
    if mode == "batches":
        return {"type": "batch", "ids": list(ids), "views": {"a": array}}
    return {"type": "view", "name": "a", "total_rows": len(IDS), "ids": list(ids), "data": array}


def send_binary(topics, stream, mode, _folder):
    for ids in cut(IDS, 50):
        data = far_view(ids, "timestamps")
        array = {"dtype": "int64", "shape": data.shape, "data": data.astype("<i8").tobytes()}
        topics.send(stream, message_of(mode, ids, array))


def send_json_rows(topics, stream, mode, _folder):
    messages = [message_of(mode, [item], far_view([item], "positions").tolist()) for item in IDS]
    values = [json.dumps(message).encode() for message in messages]
    topics.send(stream, *values, headers={"content-type": "application/json"})


def send_with_client(topics, stream, mode, _folder):
    with StreamProducer(topics.bootstrap_servers, stream, topic_prefix=topics.prefix) as producer:
        for ids in (IDS[:1], IDS[1:]):
            if mode == "batches":
                producer.send_batch({"a": far_view(ids)}, ids)
            else:
                producer.send_view("a", far_view(ids), ids, len(IDS))


def send_file(topics, stream, mode, folder):
    np.savetxt(folder / "a.csv", far_view(IDS), "%.3f", ",")
    kafka = ("--bootstrap-servers", topics.bootstrap_servers, "--topic-prefix", topics.prefix)
    output_of("produce", folder / "a.csv", *kafka, "--stream", stream, "--mode", mode)


def test_columns_far_from_zero_are_clustered_however_they_are_sent(run, topics, tmp_path):
    topics.create("input", 1)
    streams = {}
    for send in (send_binary, send_json_rows, send_with_client, send_file):
        for mode, methods in METHODS.items():
            for method in methods:
                streams[name := f"{send.__name__}-{mode}-{method}"] = method
                send(topics, name, mode, tmp_path)
    config = tmp_path / "viewkeel.toml"
    config.write_text("".join(f'streams.{s}.method = "{m}"\n' for s, m in streams.items()))
    run("--config", str(config))
    labels = {name: column(topics.wait_for_labels(len(IDS), name), "labels") for name in streams}
    assert [name for name in streams if accuracy(truth(IDS), labels[name]) < 0.95] == []


@pytest.mark.parametrize("method", METHODS["batches"])
def test_a_sparse_message_leaves_the_dense_rows_of_its_batch_as_they_were(run, topics, method):
    # The first cluster lies at zero, so a row of zeros is one of its own, and a gap is not a zero.
    data = views(IDS, {"a": 3})["a"] - np.float32([8, 0, 0])
    data[truth(IDS) == 0] *= np.arange(len(IDS))[truth(IDS) == 0, None] % 2
    data[::7, 0] = np.nan
    data[-1] = -8, 8, 0
    last = sparse.csr_array(data[-1:])
    array = {"dtype": "float32", "shape": last.shape, "data": last.data.tobytes()}
    array |= {name: getattr(last, name).astype("<i4").tobytes() for name in ("indices", "indptr")}
    topics.create("input", 1)
    topics.send("s", batch_message(IDS[:-1], {"a": data[:-1]}))
    topics.send("s", message_of("batches", IDS[-1:], array))

    run(method=method, batch_size=len(IDS), join_wait=1)
    outputs = topics.wait_for_labels(len(IDS))
    all_dense = BatchClusterer(CLUSTERS, method)
    assert [output["step"] for output in outputs] == [1]
    assert column(outputs, "labels").tolist() == all_dense.partial_fit_predict(data).tolist()
    np.testing.assert_allclose(column(outputs, "confidence"), all_dense.confidence_, atol=0.01)
