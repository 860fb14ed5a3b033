"""The trainers: each one's state, how it acts, and how it learns. Only this package imports JAX."""
