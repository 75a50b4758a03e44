"""The two published methods, as their papers describe them. See docs/papers.md."""
