"""Tables as people save them, as named columns of cells."""
