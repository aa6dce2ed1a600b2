"""Plumbing that knows nothing of imagery or buildings."""
