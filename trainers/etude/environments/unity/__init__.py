"""Talking to Unity. Only `errors` and `launch` can be imported without the extra `unity`."""
