"""The local review server and its page."""

from roofdiff.reviewing.serving import review

__all__ = ["review"]
