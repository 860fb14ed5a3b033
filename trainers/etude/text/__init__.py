"""Users' own words in messages and tables, and nested data by dotted path."""
