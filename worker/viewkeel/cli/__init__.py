"""The `viewkeel` command, one file a sub-command."""
