"""Results for people: lines for a terminal, and one self-contained page."""
