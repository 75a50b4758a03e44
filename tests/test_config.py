import click
import pytest

from viewkeel.cli.options import with_settings
from viewkeel.config import load_settings
from viewkeel.errors import SettingsError
from viewkeel.model.spec import ModelSpec


@pytest.fixture
def load(tmp_path):
    def from_layers(toml="", environment=None, **flags):
        (tmp_path / "settings.toml").write_text(toml)
        return load_settings(tmp_path / "settings.toml", environment or {}, flags)

    return from_layers


def test_flags_win_over_the_environment_which_wins_over_the_file(load):
    settings = load(
        "clusters = 2\nseed = 2\nbatch-size = 2",
        {"VIEWKEEL_SEED": "3", "VIEWKEEL_CLUSTERS": "3", "VIEWKEEL_READ_ONLY": "true", "HOME": "/"},
        clusters="auto",
        seed=None,
    )
    assert (settings.batch_size, settings.seed, settings.clusters) == (2, 3, "auto")
    assert settings.read_only is True


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"toml": "clustres = 2"}, "unknown setting clustres .* did you mean clusters"),
        ({"environment": {"VIEWKEEL_BATCHSIZE": "2"}}, "did you mean VIEWKEEL_BATCH_SIZE"),
        ({"toml": "[streams.a]\nclustres = 2"}, "clustres"),
        ({"toml": "clusters = "}, "not valid TOML"),
        ({"clusters": "ten"}, "not 'ten'"),
        ({"clusters": "0"}, ">= 1 - at `clusters`"),
        ({"granularity": "finest"}, "granularity"),
        ({"toml": "view_weights = {text = -1}"}, ">= 0.0 - at `view_weights"),
        ({"toml": "[streams.a]\nview_weights = {text = inf}"}, "view_weights"),
        ({"environment": {"VIEWKEEL_VIEW_WEIGHTS": "text=nan"}}, "view_weights"),
        ({"environment": {"VIEWKEEL_VIEW_WEIGHTS": "0.5"}}, "must be like text=1"),
        ({"batch_size": -1}, "batch_size"),
        ({"topic_prefix": "a b"}, "topic_prefix"),
    ],
)
def test_a_wrong_setting_is_named(load, layers, message):
    with pytest.raises(SettingsError, match=message):
        load(**layers)


def test_kafka_settings_merge_and_stay_out_of_the_repr(load):
    settings = load(
        '[kafka]\nsasl.username = "me"\n"security.protocol" = "SASL_SSL"',
        {"VIEWKEEL_KAFKA_SASL_PASSWORD": "hunter2"},
    )
    assert settings.kafka == {
        "sasl.username": "me",
        "security.protocol": "SASL_SSL",
        "sasl.password": "hunter2",
    }
    assert "hunter2" not in repr(settings)


def test_a_stream_can_have_its_own_model_settings(load):
    settings = load('clusters = 2\n[streams."a.b"]\nclusters = 7\nmethod = "rtsc"')
    assert (settings.spec_for("a.b").clusters, settings.spec_for("a.b").method) == (7, "rtsc")
    assert settings.spec_for("other").clusters == 2


def test_no_model_setting_is_needed(load):
    assert load().spec_for("any") == ModelSpec("auto", granularity="medium", view_weights={})


def test_view_weights_merge_by_name_unless_a_stream_has_its_own(load):
    settings = load(
        "view_weights = {a = 1, b = 1, c = 1}\n"
        '[streams.own]\ngranularity = "coarse"\nview_weights = {d = 0}',
        {"VIEWKEEL_VIEW_WEIGHTS": "b=0.5, c=0.5", "VIEWKEEL_GRANULARITY": "fine"},
        view_weights={"c": 0},
    )
    other, own = settings.spec_for("other"), settings.spec_for("own")
    assert (other.granularity, other.view_weights) == ("fine", {"a": 1, "b": 0.5, "c": 0})
    assert (own.granularity, own.view_weights) == ("coarse", {"d": 0})


def test_a_missing_setting_says_how_to_give_it(load):
    with pytest.raises(SettingsError, match="--state-dir, or set VIEWKEEL_STATE_DIR"):
        load().require("state_dir")


def test_a_flag_for_an_optional_number_gives_a_checked_number():
    @click.command()
    @with_settings("memory_mb")
    def command(settings):
        return settings.memory_mb

    assert command([], standalone_mode=False) is None
    assert command(["--memory-mb", "16"], standalone_mode=False) == 16
    for wrong in ("0", "1.5", "lots"):
        with pytest.raises(SettingsError, match="memory_mb"):
            command(["--memory-mb", wrong], standalone_mode=False)
