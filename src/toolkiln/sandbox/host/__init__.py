"""The host's side of the sandbox: pools, the table cache, launchers and containers."""
