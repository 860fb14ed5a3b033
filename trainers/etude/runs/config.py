"""A config as the commands that use a results folder read it."""

from collections.abc import Mapping

from etude.host.results_dir import default_results_dir
from etude.runs.location import followed_config
from etude.settings.bases import Config
from etude.settings.loading import Loaded, load_with_files


def read_config(config: Config, overrides: Mapping[str, object]) -> Loaded:
    """The config's settings, with the results folder that applies here if it names none."""
    loaded = load_with_files(config, overrides, adjust=followed_config)
    if "results_dir" in loaded.settings.checkpoint_settings.model_fields_set:
        return loaded
    settings = loaded.settings.changed("checkpoint_settings", results_dir=default_results_dir())
    return loaded._replace(settings=settings)
