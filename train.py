"""Trains, evaluates and exports a model. `python train.py --help` lists the flags."""

import sys

from keras_dbn_cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
