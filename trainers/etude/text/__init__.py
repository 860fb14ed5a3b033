"""Users' own words in messages, and nested data by dotted path."""
