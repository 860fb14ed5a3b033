"""Making environments, applying their parameters, and stepping many of them."""
