"""`etude eval`: several players on the same episodes, and what is written of them."""
