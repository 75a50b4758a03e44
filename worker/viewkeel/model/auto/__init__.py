"""The default method: one core, and a model of each mode around it. See docs/method.md."""
