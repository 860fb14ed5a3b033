"""The trainers that drive an algorithm, and the parts that algorithms share."""
