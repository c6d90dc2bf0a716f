"""Everything that runs confined. It never imports the host's side."""
