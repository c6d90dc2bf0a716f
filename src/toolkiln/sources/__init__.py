"""What a `data_path` names: finding a file, guarding access to it, and fingerprinting it."""
