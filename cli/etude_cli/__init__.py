"""The `etude` and `learn` commands: parse, call the library, print."""
