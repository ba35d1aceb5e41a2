"""From a file to readings, in steps: `sheets`, `table`, `columns`, `rows` and `lives`. `reader` runs them."""
