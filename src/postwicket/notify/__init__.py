"""Tells other programs and people what happened: webhooks, alerts and the digest."""
