"""Settings: `config.yaml` in the home, overridden by `TOOLKILN_SECTION__KEY` variables."""

from toolkiln.settings.loading import load_settings
from toolkiln.settings.root import Settings

__all__ = ["Settings", "load_settings"]
