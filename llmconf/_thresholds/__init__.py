"""Turn a policy into cutoffs that keep it, and cutoffs into decisions. Nothing here reads the store."""
