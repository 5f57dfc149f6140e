"""A model's share of a migration: work orders, the checks on its drafts, and the skill driven through the API."""
