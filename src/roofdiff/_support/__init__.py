"""General utilities that do not depend on imagery or buildings."""
