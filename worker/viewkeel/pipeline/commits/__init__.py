"""What a commit holds, when one is due, and where the input stands between two."""
