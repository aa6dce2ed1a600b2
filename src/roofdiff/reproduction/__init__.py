"""The papers' tables, trained and scored again."""
