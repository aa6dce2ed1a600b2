"""A made-up neighbourhood on two dates, for the demo and for tests."""
