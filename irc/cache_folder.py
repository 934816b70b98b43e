"""Where irc keeps what it can rebuild: compiled libraries and the parser's tables."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's own cache folder, which `IRC_CACHE_DIR` overrides. It may not exist yet."""
    if chosen := os.environ.get("IRC_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("irc")
