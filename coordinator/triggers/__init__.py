"""Triggers start work when nobody is there to ask for it: schedules, and webhooks."""
