"""A study becomes a plan of tasks; collectors reduce their results."""
