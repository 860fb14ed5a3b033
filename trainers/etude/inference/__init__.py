"""Using a trained policy: loading it, scoring it and exporting it. None of this needs JAX."""
