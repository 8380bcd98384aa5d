"""Runs the command line in a process of its own, which signals itself at a chosen moment."""

import multiprocessing
import os
import resource
import signal as signals
import sys

import tensorflow as tf

from keras_dbn.runs import job
from keras_dbn_cli.main import main
from keras_dbn_cli.progress import Progress

# Forked from a server that has imported TensorFlow but not started it, which saves seconds each.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["keras_dbn_cli.train"])


class Child:
    """`stop` is a signal and a moment: (stage's title, epoch from 0), or "export"."""

    def __init__(self, log, words, *, stop=None, prepare=None, variables=None):
        self._log = log
        arguments = (log, [str(word) for word in words], stop, prepare, variables or {})
        self._process = _CONTEXT.Process(target=_run, args=arguments, daemon=True)
        self._process.start()

    def finish(self):
        """Returns the exit status, and all that was printed."""
        self._process.join(300)
        status = self._process.exitcode
        self.kill()
        return status, self._log.read_text()

    def kill(self):
        self._process.kill()
        self._process.join()


def two_devices():
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def small_files():
    """Makes a write fail, as on a full disk, once its file has 100 KB."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


def _run(log, words, stop, prepare, variables):
    os.environ.update(variables, CUDA_VISIBLE_DEVICES="")
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout.reconfigure(line_buffering=True)
    sys.argv = ["keras-dbn", *words]
    job.write_report = lambda *_: None
    if prepare:
        prepare()
    if stop:
        _signal_at(*stop)
    sys.exit(main())


def _signal_at(signal, moment):
    # A shell's background jobs inherit an ignored SIGINT.
    signals.signal(signals.SIGINT, signals.default_int_handler)
    save, begin = tf.saved_model.save, Progress.on_epoch_begin

    def save_and_stop(*arguments, **options):
        save(*arguments, **options)
        if moment == "export":
            os.kill(os.getpid(), signal)

    def begin_and_stop(self, epoch, logs=None):
        begin(self, epoch, logs)
        if moment == (self._title.partition(" (")[0], epoch):
            os.kill(os.getpid(), signal)

    tf.saved_model.save, Progress.on_epoch_begin = save_and_stop, begin_and_stop
