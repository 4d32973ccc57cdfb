"""Draw a run's samples through a provider's batch API."""
