"""Self-hosted email for AI agents."""
