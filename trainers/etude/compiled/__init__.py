"""Running networks in JAX: its device, its cache, and weights packed for compiled calls."""
