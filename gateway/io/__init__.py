"""What rows a file or a frame holds, and how rows are written. No other folder opens users' data."""
