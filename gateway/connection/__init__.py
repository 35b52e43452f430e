"""What happens to one query: its tables, jobs, budget, result and explanation."""
