"""How things look: on a terminal, in HTML and while they run."""
