"""Helpers of the passes that lower to an AICore."""
