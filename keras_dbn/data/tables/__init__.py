"""Tables as people save them: file, to rows, to a grid of cells, to typed columns."""
