import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from deploy.processes import ROOT
from viewkeel.adapters.monitoring.catalogue import Catalogue
from viewkeel.adapters.monitoring.observer import PrometheusObserver
from viewkeel.adapters.monitoring.streams import NAMED_STREAMS, NAMED_VIEWS, balance
from viewkeel.model.outcome import Event, Figures
from viewkeel.pipeline.observer import Holdings, Observer


@pytest.fixture
def observer():
    return PrometheusObserver()


def figures(views=("text", "image"), **others):
    weights = dict.fromkeys(views, 1 / len(views))
    return Figures(cluster_sizes={0: 5, 1: 5, 7: 5}, view_weights=weights, **others)


def scrape(observer):
    """Each sample's value by its name and label values, through the text format."""
    families = text_string_to_metric_families(generate_latest(observer.metrics.registry).decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_the_docs_table_is_current():
    assert f"\n\n{Catalogue().table()}\n\n" in (ROOT / "docs/metrics.md").read_text()


def test_every_report_is_handled():
    reports = {name for name in vars(Observer) if not name.startswith("_")}
    assert reports <= vars(PrometheusObserver).keys()


def test_series_start_at_zero(observer):
    samples = scrape(observer)
    assert samples["viewkeel_dead_letters_total", "crash"] == 0
    for kind in ("merge", "expiry", "view-changed"):
        assert samples["viewkeel_events_total", kind] == 0
    assert samples["viewkeel_stage_seconds_count", "restore"] == 0


def test_reports_become_samples(observer):
    observer.partition_state(3, "working")
    observer.measured(3, position=10, end=50)
    observer.holding(3, Holdings({"shop": "damaged"}, streams=2, waiting_bytes=900))
    observer.consumed(4, 1000)
    observer.labelled("views", rows=15, outliers=2, latency=-3.0)
    observer.commit_ended(3, "aborted", 70)
    observer.commit_ended(3, "committed", 50)
    observer.stepped("shop", figures(churn=0.25, drift=0.5), [Event("birth", 7)])
    observer.dead_lettered("shape")
    observer.restored("kafka")
    observer.checkpointed(3, 123)
    observer.checkpointed(3, None)
    expected = {
        ("viewkeel_lag_messages", "3"): 40,
        ("viewkeel_waiting_bytes", "3"): 900,
        ("viewkeel_streams", "3"): 2,
        ("viewkeel_streams_set_aside", "3"): 1,
        ("viewkeel_input_messages_total",): 4,
        ("viewkeel_input_bytes_total",): 1000,
        ("viewkeel_labelled_rows_total", "views"): 15,
        ("viewkeel_outlier_rows_total", "views"): 2,
        ("viewkeel_latency_seconds_sum", "views"): 0,
        ("viewkeel_commits_total", "aborted"): 1,
        ("viewkeel_state_written_bytes_total",): 50,
        ("viewkeel_step_churn_ratio_sum",): 0.25,
        ("viewkeel_stream_drift_ratio", "shop"): 0.5,
        ("viewkeel_stream_clusters", "shop"): 3,
        ("viewkeel_stream_view_weight_ratio", "shop", "text"): 0.5,
        ("viewkeel_events_total", "birth"): 1,
        ("viewkeel_dead_letters_total", "shape"): 1,
        ("viewkeel_restores_total", "kafka"): 1,
        ("viewkeel_checkpoint_bytes",): 123,
        ("viewkeel_checkpoint_failures_total",): 1,
    }
    samples = scrape(observer)
    assert {key: samples[key] for key in expected} == expected


def test_names_stay_bounded_over_time_and_every_step_is_counted(observer):
    ever_seen = set()
    for stream in map(str, range(NAMED_STREAMS + 5)):
        for generation in "ab":
            views = [f"{generation}{view}" for view in range(NAMED_VIEWS - 1)]
            observer.stepped(stream, figures(views), [])
            ever_seen |= {key[1:] for key in scrape(observer) if "view_weight" in key[0]}
        observer.stream_released(stream)
    assert len(ever_seen) == NAMED_STREAMS * NAMED_VIEWS
    assert scrape(observer)["viewkeel_step_drift_ratio_count",] == 2 * (NAMED_STREAMS + 5)


def test_retired_views_and_released_streams_leave_no_stale_gauge(observer):
    before = scrape(observer).keys()
    observer.stepped("shop", figures(), [])
    observer.stepped("shop", figures(["image"]), [])
    assert ("viewkeel_stream_view_weight_ratio", "shop", "text") not in scrape(observer)
    observer.stream_released("shop")
    observer.stream_released("shop")
    assert scrape(observer).keys() == before


def test_names_stay_text(observer):
    name = 'a"} 1\nviewkeel_live{x="\\ü'
    observer.stepped(name, figures([name]), [])
    assert scrape(observer)["viewkeel_stream_view_weight_ratio", name, name] == 1


@pytest.mark.parametrize(
    ("sizes", "expected"), [([4, 4, 4], 1), ([9, 0], 0), ([5, 5, 0, 0], 0.5), ([7], 1), ([], 1)]
)
def test_balance(sizes, expected):
    assert balance(sizes) == pytest.approx(expected)
