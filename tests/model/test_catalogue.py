import pytest

from tests.support.blobs import blobs
from viewkeel.errors import SettingsError
from viewkeel.model.base import BatchModel, ViewModel
from viewkeel.model.catalogue import MODELS, check_spec, create_model
from viewkeel.model.spec import ModelSpec


@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_each_method_serves_its_mode(mode, method):
    check_spec(spec := ModelSpec(3, method))
    assert isinstance(create_model(mode, spec), BatchModel if mode == "batches" else ViewModel)


def test_a_method_of_the_other_mode_is_refused():
    with pytest.raises(SettingsError, match="use 'auto' or 'emimc'"):
        create_model("views", ModelSpec(3, "rtsc"))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (ModelSpec("auto", "rtsc"), "needs a number of clusters"),
        (ModelSpec(3, "rtsc", options={"memroy": 9}), "memroy.*its options are .*memory"),
        (ModelSpec(3, "rtsc", options={"memory": 0}), ">= 1"),
        (ModelSpec(3, "auto", options={"diversity_": True}), "diversity_"),
    ],
)
def test_bad_settings_are_refused_at_start_up_too(spec, cause):
    with pytest.raises(SettingsError, match=cause):
        check_spec(spec)
    with pytest.raises(SettingsError, match=cause):
        create_model("batches", spec)


def test_options_may_be_text_as_the_environment_gives_them():
    spec = ModelSpec(3, "emimc", options={"along_samples": "true", "beta": "2"})
    assert create_model("views", spec).options.weights.beta == 2


@pytest.mark.parametrize(("mode", "method"), MODELS)
def test_a_model_has_learned_nothing_from_one_row(mode, method):
    model = create_model(mode, ModelSpec(4, method))
    (data, *_), _ = blobs()
    learned = [model.has_learned]
    for rows in (1, len(data)):
        views = ({"a": data[:rows]},) if mode == "batches" else ("a", data[:rows])
        model.update(*views, list(range(rows)))
        learned.append(model.has_learned)
    assert learned == [False, False, True]
