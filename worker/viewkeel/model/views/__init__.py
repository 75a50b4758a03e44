"""The default model for streams of views."""
