"""The default model for `batches` streams; docs/batches.md explains how its parts fit."""
