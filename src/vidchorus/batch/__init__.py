"""The main job over an archive: `running` directs it, `job` does one recording, and `index` writes the page."""
