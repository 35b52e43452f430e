"""What every other folder shares: errors, settings, names and text."""
