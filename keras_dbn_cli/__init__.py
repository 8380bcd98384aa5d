"""The command line. It is apart from the library so that `--help` need not import TensorFlow."""
