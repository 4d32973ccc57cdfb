"""From a policy to cutoffs that keep it, and from cutoffs to a decision. Nothing here reads the store."""
