"""What becomes of a stored model when the settings have changed."""

from msgspec.structs import replace

from viewkeel.config import Settings
from viewkeel.errors import SettingsError
from viewkeel.model.spec import ModelSpec
from viewkeel.pipeline.remedies import RESET
from viewkeel.state.snapshot import Manifest


def require_fit(manifest: Manifest, settings: Settings) -> None:
    wanted = settings.spec_for(manifest.stream)
    for name, stored in manifest.spec.fixed.items():
        if stored != (given := getattr(wanted, name)):
            raise SettingsError(
                f"stream {manifest.stream!r} was built with {name} = {stored}, but the setting is "
                f"{given}; make them agree (for this stream alone, under [streams] in the config "
                f"file), or {RESET}"
            )


def present_spec(manifest: Manifest, settings: Settings) -> ModelSpec:
    """What the model goes on with. It keeps its own seed."""
    require_fit(manifest, settings)
    return replace(settings.spec_for(manifest.stream), seed=manifest.spec.seed)
