"""The settings schema, and reading it from files of every generation."""
